"""A LangGraph chat that keeps a running summary in place of its history, and is given a title."""

from langchain_core.messages import RemoveMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode


class State(MessagesState):
    summary: str


def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


model = ChatOpenAI(model="gpt-5-mini")


def respond(state: State):
    system = f"You track orders. {state.get('summary', '')}"
    reply = model.bind_tools([lookup_order]).invoke([("system", system), *state["messages"]])
    return {"messages": reply}


def summarise(state: State):
    reply = model.invoke([*state["messages"], ("user", "Create a summary of the conversation.")])
    removed = [RemoveMessage(id=each.id) for each in state["messages"][:-1]]
    return {"summary": reply.text, "messages": removed}


def route(state: State):
    if state["messages"][-1].tool_calls:
        return "tools"
    return "summarise" if len(state["messages"]) > 6 else END


graph = StateGraph(State)
graph.add_node(respond).add_node(summarise).add_node("tools", ToolNode([lookup_order]))
graph.add_edge(START, "respond").add_edge("tools", "respond")
graph.add_conditional_edges("respond", route)
chat = graph.compile(InMemorySaver())
for number in range(1001, 1005):
    given = {"messages": [("user", f"Where is order A-{number}?")]}
    answer = chat.invoke(given, {"configurable": {"thread_id": "1"}})["messages"][-1].text
model.invoke("Write a short title for a chat that begins: Where is order A-1001?")
print(answer)
