"""Each kind of tool on Pydantic AI, in a streamed run that stops for an approval."""

import asyncio
import random

import pydantic_ai.mcp
from common import MODEL, PNG, SERVER, Basket, DeclinedError, invalid, nested, ran, slow, threaded
from common import declined as decline
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelRetry,
    RunContext,
    RunUsage,
    ToolReturn,
)


class Address(BaseModel):
    city: str


def ships(address: Address) -> str:
    """Take one object, under a prefix."""
    ran("ships")
    return f"{address.city} in {random.random()} days"


def stock_server():
    if hasattr(pydantic_ai.mcp, "MCPToolset"):
        from fastmcp.client.transports import StdioTransport

        return pydantic_ai.mcp.MCPToolset(StdioTransport(**SERVER), init_timeout=60)
    return pydantic_ai.mcp.MCPServerStdio(**SERVER, timeout=60)


helper = Agent(f"openai:{MODEL}")
agent = Agent(
    f"openai:{MODEL}",
    deps_type=Basket,
    output_type=[str, DeferredToolRequests],
    tools=[nested, slow, threaded, invalid],
    toolsets=[FunctionToolset([ships]).prefixed("post"), stock_server()],
)


@agent.instructions
def describe(context: RunContext[Basket]) -> str:
    return f"The basket is {context.deps}"


@agent.tool_plain
def declined() -> str:
    """Ask for another try."""
    try:
        return decline()
    except DeclinedError as error:
        raise ModelRetry(f"Declined with {error.code}") from error


@agent.tool_plain
def picture():
    """Return an image beside a value."""
    ran("picture")
    image = BinaryContent(PNG, media_type="image/png")
    return ToolReturn(random.random(), content=["Here", image], metadata={"by": "Ada"})


@agent.tool_plain
def bare_picture():
    """Return an image."""
    ran("bare_picture")
    return BinaryContent(PNG, media_type="image/png")


@agent.tool
def reads(context: RunContext[Basket]) -> str:
    """Read the deps."""
    ran("reads")
    return context.deps.owner


@agent.tool
def writes(context: RunContext[Basket]) -> str:
    """Write the deps."""
    ran("writes")
    context.deps.items.append("teapot")
    return "Added"


@agent.tool_plain
async def delegates() -> str:
    """Run another agent."""
    ran("delegates")
    return (await helper.run("An aside", usage=RunUsage())).output


@agent.tool
async def sub_agent(context: RunContext[Basket], input: str) -> str:
    """Run another agent on this run's account."""
    ran("sub_agent")
    return (await helper.run(input, usage=context.usage)).output


@agent.tool
def asks(context: RunContext[Basket]) -> str:
    """Act only once that is approved."""
    if not context.tool_call_approved:
        ran("asks")
        raise ApprovalRequired
    ran("approved")
    return f"Paid {random.random()}"


@agent.tool_plain
def defers() -> str:
    """Leave the result to the program."""
    ran("defers")
    raise CallDeferred


async def main():
    basket = Basket()
    async with agent:
        async with agent.run_stream("Go", deps=basket) as first:
            waiting = await first.get_output()
        approved = DeferredToolResults(
            approvals={it.tool_call_id: True for it in waiting.approvals},
            calls={it.tool_call_id: "Later" for it in waiting.calls},
        )
        history = first.all_messages()
        last = await agent.run(message_history=history, deferred_tool_results=approved, deps=basket)
    usage = first.usage() if callable(first.usage) else first.usage
    print(last.output, basket, usage.requests)


asyncio.run(main())
