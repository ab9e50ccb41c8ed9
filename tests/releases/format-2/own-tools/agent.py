"""Makes each kind of call of an own tool: an object, an exception, and one with a call inside."""

import json
import urllib.request
from dataclasses import dataclass
from decimal import Decimal

import playhead


@dataclass
class Order:
    id: str
    total: Decimal


def chat(messages, *tools):
    offered = [{"type": "function", "function": {"name": name}} for name in tools]
    body = json.dumps({"model": "scripted", "messages": messages, "tools": offered}).encode()
    url, headers = (
        "https://api.openai.com/v1/chat/completions",
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]


@playhead.tool
def lookup(order_id):
    print("ran")
    chat([{"role": "user", "content": "Is this an order?"}])
    return Order(order_id, Decimal("24.90"))


@playhead.tool
def refund(order_id):
    print("ran")
    raise KeyError(order_id)


messages = [{"role": "user", "content": "Refund A-1"}]
while calls := (reply := chat(messages, "lookup", "refund")).get("tool_calls"):
    [call] = calls
    try:
        result = globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    except KeyError as error:
        result = error
    print(repr(result))
    messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": repr(result)}]
