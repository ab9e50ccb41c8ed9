"""The refund agent on CrewAI."""

from crewai import Agent, Crew, Task
from crewai.tools import tool
from support import INSTRUCTIONS, REQUEST, TOOLS

agent = Agent(
    role="Support clerk",
    goal="Settle refunds",
    backstory=INSTRUCTIONS,
    tools=[tool(each) for each in TOOLS],
    llm="gpt-5-mini",
)
task = Task(description=REQUEST, expected_output="What was done", agent=agent)


def main():
    return Crew(agents=[agent], tasks=[task]).kickoff().raw


if __name__ == "__main__":
    print(main())
