"""An agent that starts at once: the model's calls go to the server `orders`."""

from kit import Path, Server, chat, json, sys

orders = Server("orders", ["false"])
tools = [
    {"type": "function", "function": {"name": each["name"], "parameters": each["inputSchema"]}}
    for each in orders.request("tools/list")["result"]["tools"]
]
messages = [{"role": "user", "content": " ".join(sys.argv[1:]) or sys.stdin.read()}]
while calls := (reply := chat(messages, tools=tools)).get("tool_calls"):
    messages.append(reply)
    for call in calls:
        text = orders.call(call["function"]["name"], **json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
Path("out").mkdir(exist_ok=True)
Path("out/report.md").write_text(reply["content"])
print(reply["content"])
orders.close()
