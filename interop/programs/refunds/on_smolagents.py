"""The refund agent on smolagents."""

from smolagents import OpenAIModel, ToolCallingAgent, tool
from support import INSTRUCTIONS, REQUEST, TOOLS

agent = ToolCallingAgent(
    tools=[tool(each) for each in TOOLS],
    model=OpenAIModel("gpt-5-mini"),
    instructions=INSTRUCTIONS,
    verbosity_level=-1,
)


def main():
    return agent.run(REQUEST)


if __name__ == "__main__":
    print(main())
