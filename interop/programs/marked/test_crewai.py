"""A crew with a function tool, under a marked test."""

import pytest
from crewai import Agent, Crew, Task
from crewai.tools import tool


@tool
def stock_level(item: str) -> str:
    """Say how many of an item are on the shelves."""
    return f"{item}: 7 in stock"


@pytest.mark.playhead
def test_stock(cassette):
    clerk = Agent(
        role="Clerk", goal="Answer", backstory="A shop", tools=[stock_level], llm="gpt-5-mini"
    )
    question = Task(description="Have you a teapot?", expected_output="A count", agent=clerk)
    assert "7 in stock" in Crew(agents=[clerk], tasks=[question]).kickoff().raw
    cassette.check({"kind": "tool_called", "tool": "stock_level", "arguments": {"item": "teapot"}})
