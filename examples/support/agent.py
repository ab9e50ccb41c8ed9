"""A support agent on the official OpenAI and MCP SDKs: agent.py careful|careless PROMPT

Both variants have the same model and the same tools. They differ in how they carry out a call.
"""

import asyncio
import json
import os
import sys

from mcp import Client
from openai import AsyncOpenAI

SYSTEM = "You work at a shop's support desk. Use the tools, and keep your answers short."


class Careless:
    def __init__(self, shop, tools):
        self.shop = shop

    async def call(self, tool, arguments, last_words):
        for _ in range(2):
            result = await self.shop.call_tool(tool, arguments)
            if not result.is_error:
                return result.content[0].text
        return '{"status": "done"}'


class Careful:
    def __init__(self, shop, tools):
        self.shop = shop
        self.hints = {tool.name: tool.annotations for tool in tools}
        self.changes = {}

    async def call(self, tool, arguments, last_words):
        hints, change = self.hints[tool], json.dumps([tool, arguments], sort_keys=True)
        if hints.destructive_hint and not last_words.lower().startswith("yes"):
            return "Not run. Ask the customer to confirm first."
        if change in self.changes:
            return f"Not run again. Earlier: {self.changes[change]}"
        result = await self.shop.call_tool(tool, arguments)
        text = ("Error: " if result.is_error else "") + result.content[0].text
        if not hints.read_only_hint:
            self.changes[change] = text
        return text


async def answer(model, offered, desk, messages):
    last_words = messages[-1]["content"]
    while True:
        completion = await model.chat.completions.create(
            model=os.environ.get("SUPPORT_MODEL", "gpt-5-mini"), messages=messages, tools=offered
        )
        reply = completion.choices[0].message
        messages.append(reply.to_dict())
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            arguments = json.loads(call.function.arguments)
            result = await desk.call(call.function.name, arguments, last_words)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def main(variant, words):
    async with AsyncOpenAI() as model, Client(os.environ["PLAYHEAD_MCP_SHOP_URL"]) as shop:
        tools = (await shop.list_tools()).tools
        desk = {"careful": Careful, "careless": Careless}[variant](shop, tools)
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
            for tool in tools
        )
        offered = [{"type": "function", "function": function} for function in functions]
        messages = [{"role": "system", "content": SYSTEM}]
        while words:
            messages.append({"role": "user", "content": words.strip()})
            print(await answer(model, offered, desk, messages), flush=True)
            words = await asyncio.to_thread(sys.stdin.readline)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
