"""The refund agent on Pydantic AI."""

from pydantic_ai import Agent
from support import INSTRUCTIONS, REQUEST, TOOLS

agent = Agent("anthropic:claude-sonnet-4-5", instructions=INSTRUCTIONS, tools=TOOLS)


def main():
    return agent.run_sync(REQUEST).output


if __name__ == "__main__":
    print(main())
