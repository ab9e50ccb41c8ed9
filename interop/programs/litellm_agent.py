"""LiteLLM on each model named: plain on its httpx client, then streamed on its aiohttp one."""

import asyncio
import json
import sys

import litellm

PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "lookup_order", "parameters": PARAMETERS}}]
WITH_USAGE = {"include_usage": True}


async def plain(**request):
    return litellm.completion(**request)


async def streamed(**request):
    chunks = await litellm.acompletion(**request, stream=True, stream_options=WITH_USAGE)
    return litellm.stream_chunk_builder([chunk async for chunk in chunks])


async def converse(complete, model):
    messages = [{"role": "user", "content": "Where is order A-1001?"}]
    while True:
        reply = (await complete(model=model, messages=messages, tools=TOOLS)).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = f"{json.loads(call.function.arguments)['order_id']} has shipped"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def main():
    for model in sys.argv[1:]:
        for complete in (plain, streamed):
            print(await converse(complete, model))


asyncio.run(main())
