"""The Agents SDK on one Responses WebSocket, where each request holds only what is new."""

import asyncio

from agents import Agent, function_tool, responses_websocket_session


@function_tool
def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


async def main() -> None:
    agent = Agent("Support", model="gpt-5-mini", tools=[lookup_order])
    async with responses_websocket_session() as session:
        result = await session.run(agent, "Where is order A-1001?", auto_previous_response_id=True)
        print(result.final_output)


asyncio.run(main())
