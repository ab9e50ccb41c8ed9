"""The refund agent on LangGraph."""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from support import INSTRUCTIONS, REQUEST, TOOLS

model = ChatOpenAI(model="gpt-5-mini").bind_tools(TOOLS)


def call_model(state: MessagesState):
    return {"messages": model.invoke([("system", INSTRUCTIONS), *state["messages"]])}


graph = StateGraph(MessagesState)
graph.add_node("model", call_model)
graph.add_node("tools", ToolNode(TOOLS))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")


def main():
    return graph.compile().invoke({"messages": [("user", REQUEST)]})["messages"][-1].text


if __name__ == "__main__":
    print(main())
