"""Each kind of tool on CrewAI, by native tool calls and then as a ReAct agent calls them."""

import asyncio
import random

from common import MODEL, SERVER, declined, invalid, nested, ran, slow, threaded
from crewai import LLM, Agent, Crew, Task
from crewai.mcp import MCPServerStdio
from crewai.tools import BaseTool, tool


class ByHand(BaseTool):
    name: str = "By hand"
    description: str = "A subclass, whose name the model gets in another form."
    max_usage_count: int | None = 5

    def _run(self) -> float:
        ran("by_hand")
        return random.random()


by_hand = ByHand()
helper = Agent(role="Helper", goal="Help", backstory="An aside", llm=MODEL)
agent = Agent(
    role="Clerk",
    goal="Sell",
    backstory="A shop",
    tools=[*map(tool, (nested, slow, declined, invalid, threaded)), by_hand],
    mcps=[MCPServerStdio(**SERVER)],
    allow_delegation=True,
    llm=LLM(MODEL, stream=True),
)
task = Task(description="Go", expected_output="What was done", agent=agent)
print(Crew(agents=[agent, helper], tasks=[task]).kickoff().raw)
print(by_hand.to_structured_tool().invoke({}), by_hand.current_usage_count)
print(asyncio.run(tool(slow).arun(number=3)), asyncio.run(by_hand.to_structured_tool().ainvoke({})))
