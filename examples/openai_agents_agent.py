"""The OpenAI Agents SDK, with a function tool and a stdio MCP server."""

import asyncio

from agents import Agent, Runner, function_tool
from agents.mcp import MCPServerStdio

WAREHOUSE = {
    "command": "playhead",
    "args": ["wrap", "warehouse", "--", "python", "warehouse_server.py"],
}
QUESTION = "Where is order A-1001, and can I have another teapot?"


@function_tool
def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


async def main() -> None:
    async with MCPServerStdio(WAREHOUSE, client_session_timeout_seconds=60) as warehouse:
        agent = Agent("Support", model="gpt-5-mini", tools=[lookup_order], mcp_servers=[warehouse])
        print((await Runner.run(agent, QUESTION)).final_output)

        async for event in Runner.run_streamed(agent, QUESTION).stream_events():
            if event.type == "raw_response_event" and event.data.type.endswith("text.delta"):
                print(event.data.delta, end="")
        print()


asyncio.run(main())
