"""The refund agent on the OpenAI Agents SDK."""

from agents import Agent, Runner, function_tool
from support import INSTRUCTIONS, REQUEST, TOOLS

tools = [function_tool(each) for each in TOOLS]
agent = Agent(name="Refunds", instructions=INSTRUCTIONS, tools=tools)


def main():
    return Runner.run_sync(agent, REQUEST).final_output


if __name__ == "__main__":
    print(main())
