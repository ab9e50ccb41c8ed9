"""Each kind of tool on the OpenAI Agents SDK, in a streamed run."""

import asyncio
import base64
import random

from agents import (
    Agent,
    CustomTool,
    FunctionTool,
    RunContextWrapper,
    Runner,
    ToolOutputImage,
    function_tool,
)
from agents.mcp import MCPServerStdio
from common import MODEL, PNG, SERVER, Basket, declined, invalid, nested, ran, slow, threaded


@function_tool
def picture():
    """Return an image."""
    ran("picture")
    return ToolOutputImage(image_url=f"data:image/png;base64,{base64.b64encode(PNG).decode()}")


@function_tool
def reads(context: RunContextWrapper[Basket]) -> str:
    """Read the context."""
    ran("reads")
    return context.context.owner


@function_tool
def writes(context: RunContextWrapper[Basket]) -> str:
    """Write the context."""
    ran("writes")
    context.context.items.append("teapot")
    return "Added"


@function_tool
async def delegates() -> str:
    """Run another agent."""
    ran("delegates")
    return (await Runner.run(helper, "An aside")).final_output


async def by_hand(context, arguments):
    ran("by_hand")
    return random.random()


def free_text(context, text):
    ran("free_text")
    return f"{text} {random.random()}"


def explain(context, error):
    return f"{type(error).__name__} {getattr(error, 'code', '')}: {error}"


helper = Agent(name="Helper", model=MODEL)
tools = [
    *(function_tool(each) for each in (nested, slow, threaded)),
    *(function_tool(each, failure_error_function=explain) for each in (declined, invalid)),
    *(picture, reads, writes, delegates),
    FunctionTool("by_hand", "Built by hand.", {"type": "object", "properties": {}}, by_hand),
    CustomTool("free_text", "Takes any text.", free_text),
    helper.as_tool("sub_agent", "Ask the helper."),
]


async def main():
    basket = Basket()
    async with MCPServerStdio(SERVER, client_session_timeout_seconds=60) as server:
        agent = Agent(
            name="Shop",
            model=MODEL,
            instructions=lambda context, _: f"The basket is {context.context}",
            tools=tools,
            mcp_servers=[server],
        )
        result = Runner.run_streamed(agent, "Go", context=basket, max_turns=20)
        async for _ in result.stream_events():
            pass
    print(result.final_output, basket)


asyncio.run(main())
