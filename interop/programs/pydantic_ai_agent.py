"""Pydantic AI on each of its three APIs, plain and streamed, with an MCP server over HTTP."""

import asyncio

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

MODELS = ["openai-responses:gpt-5-mini", "anthropic:claude-sonnet-4-5", "google:gemini-2.5-flash"]
QUESTION = "Where is order A-1001, and can I have another teapot?"


def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


async def main() -> None:
    for model in MODELS:
        warehouse = MCPToolset("http://127.0.0.1:8000/mcp", init_timeout=60)
        async with Agent(model, tools=[lookup_order], toolsets=[warehouse]) as agent:
            print((await agent.run(QUESTION)).output)
            async with agent.run_stream(QUESTION) as streamed:
                print(await streamed.get_output())


asyncio.run(main())
