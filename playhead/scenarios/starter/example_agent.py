"""A small agent to start from, which needs only Python. Name your own in suite.yaml."""

from __future__ import annotations

import json
import os
import sys
import urllib.request
from typing import Any


def post(url: str, body: dict[str, Any], **headers: str) -> Any:
    headers |= {"Content-Type": "application/json", "Accept": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def ask_orders(method: str, **params: Any) -> Any:
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return post(os.environ["PLAYHEAD_MCP_ORDERS_URL"], message)["result"]


def ask_model(messages: list[Any], tools: list[Any]) -> Any:
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    body = {"model": "gpt-5-mini", "messages": messages, "tools": tools}
    reply = post(url, body, Authorization=f"Bearer {os.environ['OPENAI_API_KEY']}")
    return reply["choices"][0]["message"]


def main(prompt: str) -> None:
    functions = (
        {
            "name": each["name"],
            "description": each["description"],
            "parameters": each["inputSchema"],
        }
        for each in ask_orders("tools/list")["tools"]
    )
    tools = [{"type": "function", "function": function} for function in functions]
    messages = [{"role": "user", "content": prompt}]
    while (reply := ask_model(messages, tools)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            text = ask_orders("tools/call", name=name, arguments=arguments)["content"][0]["text"]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    print(reply["content"])


if __name__ == "__main__":
    main(sys.argv[1])
