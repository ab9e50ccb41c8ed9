"""A LangChain agent whose tool is on a stdio MCP server, under a marked test."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient

STOCK = {"transport": "stdio", "command": "python", "args": ["stock_server.py"]}


async def answer(question: str) -> str:
    tools = await MultiServerMCPClient({"stock": STOCK}).get_tools()
    state = await create_agent("openai:gpt-5-mini", tools).ainvoke({"messages": question})
    return state["messages"][-1].text


@pytest.mark.playhead(stdio=["stock=python stock_server.py"])
def test_stock(cassette):
    assert "7 in stock" in asyncio.run(answer("Have you a teapot?"))
    [call] = cassette.tool_calls
    assert (call.server, call.tool, call.outcome) == ("stock", "stock_level", "ok")
