"""Builds cassettes of made-up traffic, and runs the command line on them."""

import copy
import json
import subprocess
import sys
from datetime import UTC, datetime

from playhead_core.cassette import Cassette, save
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.run_info import RunFooter, RunHeader

CHAT_URL = "https://api.openai.com/v1/chat/completions"
MESSAGES_URL = "https://api.anthropic.com/v1/messages"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


def playhead(*arguments, cwd):
    command = [sys.executable, "-m", "playhead", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def sse(*events):
    def framed(event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return "".join(map(framed, events)).encode()


def exchange(request, reply, status=200, channel="model", source="live", ending=None):
    data = reply if isinstance(reply, bytes) else json.dumps(reply).encode() + b"\n"
    frames = [Frame(20.0, data)] if data else []
    head = Head(10.0, status, source=source)
    return Exchange(0, 0.0, channel, request, head, frames, ending or Ending(50.0))


def rpc(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def rpc_result(result, id=1):
    return {"jsonrpc": "2.0", "id": id, "result": result}


def text_result(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def with_one_value_replaced(value):
    yield from (None, True, -1, 2**70, "x", [], [[]], {}, {"type": []})
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        for odd in with_one_value_replaced(value[key]):
            changed = copy.copy(value)
            changed[key] = odd
            yield changed


class Agent:
    """Writes down what an agent on the Chat API would send and be sent."""

    def __init__(self, question="Refund order 7.", system="Be brief.", mode="record", **request):
        self.messages = [
            {"role": "system", "content": system},
            {"role": "user", "content": question},
        ]
        self.request = {"model": "gpt-4o-2024-08-06"} | request
        self.header = RunHeader(mode, datetime(2026, 1, 5, 12, tzinfo=UTC), tags={"suite": "shop"})
        self.footer = RunFooter(900.0, 0)
        self.source = "cassette" if mode == "replay" else "live"
        self.exchanges = []

    def add(self, added, overlapping=False):
        added.seq = len(self.exchanges)
        last = self.exchanges[-1].at_ms if self.exchanges else -100.0
        added.at_ms = last + (1 if overlapping else 100)
        self.exchanges.append(added)
        return self

    def ask(self, reply, status=200, source=None):
        request = Request("POST", CHAT_URL, [], self.request | {"messages": list(self.messages)})
        return self.add(exchange(request, reply, status, source=source or self.source))

    def model(self, *calls, text=None, usage=USAGE):
        """Each call is an id, a name and arguments."""
        message = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [
                {"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
                for id, name, arguments in calls
            ]
        choice = {"message": message, "finish_reason": "tool_calls" if calls else "stop"}
        self.ask({"model": self.request["model"], "choices": [choice], "usage": usage})
        self.messages.append(message)
        return self

    def report(self, id, result):
        self.messages.append({"role": "tool", "tool_call_id": id, "content": result})
        return self

    def stdio(self, server, request, response, source=None, overlapping=False):
        request = Request.over_stdio(server, request)
        added = exchange(request, response, None, "mcp", source or self.source)
        return self.add(added, overlapping)

    def lists(self, server, *tools):
        tools = [{"name": tool} if isinstance(tool, str) else tool for tool in tools]
        return self.stdio(server, rpc("tools/list"), rpc_result({"tools": tools}))

    def mcp(self, server, tool, arguments, result="done", overlapping=False, **more):
        request = rpc("tools/call", {"name": tool, "arguments": arguments})
        response = rpc_result(text_result(result, **more))
        return self.stdio(server, request, response, overlapping=overlapping)

    def turn(self, tool, arguments, result="done", **more):
        """The model asks for a tool of the server `shop`, which the agent calls and reports."""
        id = f"call_{len(self.exchanges)}"
        self.model((id, f"mcp__shop__{tool}", arguments))
        return self.mcp("shop", tool, arguments, result, **more).report(id, result)

    @property
    def cassette(self):
        return Cassette(self.header, self.exchanges, self.footer)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        save(self.cassette, path)
        return path


def refund(amount=20, answer="Refunded.", **settings):
    agent = Agent(**settings).lists("shop", "lookup", "refund")
    agent.turn("lookup", {"order": 7}, '{"total": 20}')
    return agent.turn("refund", {"order": 7, "amount": amount}).model(text=answer)
