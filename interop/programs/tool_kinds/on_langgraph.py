"""Each kind of tool on LangChain's `create_agent`, in a streamed run that is interrupted."""

import asyncio
import random

from common import (
    MODEL,
    SERVER,
    Basket,
    DeclinedError,
    declined,
    invalid,
    nested,
    ran,
    slow,
    threaded,
)
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import BaseTool, ToolRuntime, tool
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_mcp_adapters.client import MultiServerMCPClient
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt


@tool(response_format="content_and_artifact")
def picture():
    """Return an artifact, which the checkpointer stores."""
    ran("picture")
    return "Found", [Document(f"Page {random.random()}", metadata={"page": 1})]


@tool
def reads(runtime: ToolRuntime[Basket]) -> str:
    """Read the context, the state and the store."""
    ran("reads")
    return f"{runtime.context.owner} {len(runtime.state)} {runtime.store.get(('a',), 'b')}"


@tool
def writes(runtime: ToolRuntime[Basket]) -> str:
    """Write the context."""
    ran("writes")
    runtime.context.items.append("teapot")
    return "Added"


@tool
def reaches() -> str:
    """Write the context, which it was not given."""
    ran("reaches")
    get_runtime().context.items.append("cosy")
    return "Added"


@tool
def stores() -> str:
    """Write the store."""
    ran("stores")
    get_store().put(("users",), "ada", {"likes": "tea"})
    return "Stored"


@tool
def commands(runtime: ToolRuntime[Basket]) -> Command:
    """Update the graph's state."""
    ran("commands")
    return Command(update={"messages": [ToolMessage("Set", tool_call_id=runtime.tool_call_id)]})


@tool
def sends(runtime: ToolRuntime[Basket]) -> str:
    """Write to one of the graph's channels, as the file tools of deep agents do."""
    ran("sends")
    runtime.config["configurable"]["__pregel_send"]([("note", "Sent")])
    return "Sent"


@tool
def delegates() -> str:
    """Run another agent."""
    ran("delegates")
    return helper.invoke({"messages": "An aside"})["messages"][-1].text


@tool
def asks() -> str:
    """Act only once that is approved."""
    ran("asks")
    answer = interrupt("May I?")
    ran("approved")
    return f"{answer}: paid {random.random()}"


class ByHand(BaseTool):
    name: str = "by_hand"
    description: str = "A subclass."

    def _run(self, run_manager=None) -> float:
        ran("by_hand")
        return random.random()


class State(AgentState):
    note: str


@wrap_tool_call
async def explain(request, handler):
    try:
        return await handler(request)
    except DeclinedError as error:
        return ToolMessage(f"Declined with {error.code}", tool_call_id=request.tool_call["id"])


helper = create_agent(f"openai:{MODEL}")


async def main():
    basket, store = Basket(), InMemoryStore()
    remote = await MultiServerMCPClient({"stock": SERVER | {"transport": "stdio"}}).get_tools()
    tools = [nested, slow, declined, invalid, threaded, picture, reads, writes, stores, commands]
    agent = create_agent(
        f"openai:{MODEL}",
        [*tools, reaches, sends, delegates, asks, ByHand(), *remote],
        middleware=[explain],
        state_schema=State,
        context_schema=Basket,
        checkpointer=InMemorySaver(),
        store=store,
    )
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": 60}
    for start in ({"messages": "Go"}, Command(resume="Yes")):
        async for _ in agent.astream(start, config, context=basket, stream_mode="messages"):
            pass
    state = agent.get_state(config).values
    messages = state["messages"]
    artifacts = [each.artifact for each in messages if each.name == "picture"]
    print(messages[-1].text, basket, store.get(("users",), "ada").value, state["note"], artifacts)


asyncio.run(main())
