"""A LangGraph loop of model and tools, run on OpenAI and then streamed from Anthropic."""

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

QUESTION = {"messages": [("user", "Where is order A-1001?")]}


def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


def graph_for(model):
    with_tools = model.bind_tools([lookup_order])
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": with_tools.invoke(state["messages"])})
    graph.add_node("tools", ToolNode([lookup_order]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile()


print(graph_for(ChatOpenAI(model="gpt-5-mini")).invoke(QUESTION)["messages"][-1].text)

claude = graph_for(ChatAnthropic(model="claude-sonnet-4-5"))
for chunk, metadata in claude.stream(QUESTION, stream_mode="messages"):
    if metadata["langgraph_node"] == "model":
        print(chunk.text, end="")
print()
