"""Both official SDKs, sync and async, streamed and not: a question, then a tool call, in each."""

import asyncio

import anthropic
import openai


def asking(prompt):
    return {
        "model": "scripted",
        "max_tokens": 99,
        "messages": [{"role": "user", "content": prompt}],
    }


def prompts(label):
    return [asking(f"héllo {label}"), asking(f'call lookup {{"label": "{label}"}}')]


def show_chat(completion):
    message = completion.choices[0].message
    print(
        message.content or message.tool_calls[0].function.arguments, completion.usage.total_tokens
    )


def show_message(message):
    block = message.content[0]
    print(block.text if block.type == "text" else block.input, message.usage.output_tokens)


USAGE = {"stream_options": {"include_usage": True}}


def run_sync():
    chat, messages = openai.OpenAI().chat.completions, anthropic.Anthropic().messages
    for request in prompts("sync"):
        show_chat(chat.create(**request))
        with chat.stream(**request, **USAGE) as stream:
            show_chat(stream.get_final_completion())
        show_message(messages.create(**request))
        with messages.stream(**request) as stream:
            show_message(stream.get_final_message())


async def run_async():
    async with openai.AsyncOpenAI() as first, anthropic.AsyncAnthropic() as second:
        for request in prompts("async"):
            show_chat(await first.chat.completions.create(**request))
            async with first.chat.completions.stream(**request, **USAGE) as stream:
                show_chat(await stream.get_final_completion())
            show_message(await second.messages.create(**request))
            async with second.messages.stream(**request) as stream:
                show_message(await stream.get_final_message())


run_sync()
asyncio.run(run_async())
