"""Chat Completions calls as OpenAI's SDK and API write them, no two alike."""

import json
import random
import string
from typing import NamedTuple

from benchmarks import coding_run

REQUEST_BYTES, EVENTS, TURNS = 8_000, 60, 5
MODEL = "gpt-4.1-2025-04-14"
# Technical prose, with its code and punctuation.
_WORDS = coding_run.prompt().split()


def _noise(chance: random.Random, length: int) -> str:
    return "".join(chance.choices(string.ascii_letters + string.digits, k=length))


KEY = "sk-proj-" + _noise(random.Random(0), 156)
REQUEST_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "gzip, deflate",
    "Authorization": f"Bearer {KEY}",
    "Content-Type": "application/json",
    "User-Agent": "OpenAI/Python 3.76.1",
    "X-Stainless-Lang": "python",
    "X-Stainless-Package-Version": "3.76.1",
    "X-Stainless-OS": "Linux",
    "X-Stainless-Runtime": "CPython",
    "X-Stainless-Retry-Count": "0",
}


class Chat(NamedTuple):
    request: bytes
    reply_headers: dict[str, str]
    events: list[bytes]


def chats(count: int) -> list[Chat]:
    """Make calls that share a system prompt of 2 KB, and have 6 KB of their own each."""
    system = {"role": "system", "content": _prose(random.Random(0), 2_000)}
    return [_chat(random.Random(number), system) for number in range(1, count + 1)]


def _chat(chance: random.Random, system: dict[str, str]) -> Chat:
    length = (REQUEST_BYTES - len(system["content"])) // TURNS
    messages = [
        {"role": ("user", "assistant")[turn % 2], "content": _prose(chance, length)}
        for turn in range(TURNS)
    ]
    request = {"model": MODEL, "messages": [system, *messages], "stream": True}
    headers = {
        "Content-Type": "text/event-stream; charset=utf-8",
        "OpenAI-Processing-Ms": str(chance.randrange(900)),
        "OpenAI-Version": "2020-10-01",
        "X-RateLimit-Remaining-Tokens": str(chance.randrange(30_000_000)),
        "X-Request-Id": f"req_{chance.randbytes(16).hex()}",
    }
    return Chat(_compact(request), headers, _events(chance))


def _events(chance: random.Random) -> list[bytes]:
    envelope = {
        "id": f"chatcmpl-{_noise(chance, 29)}",
        "object": "chat.completion.chunk",
        "created": 1_790_000_000 + chance.randrange(10_000),
        "model": MODEL,
        "service_tier": "default",
        "system_fingerprint": "fp_51e1070cf2",
    }

    def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        padding = _noise(chance, chance.randrange(16))
        return b"data: %s\n\n" % _compact(envelope | {"choices": [choice], "obfuscation": padding})

    return [
        event({"role": "assistant", "content": ""}),
        *(event({"content": f" {word}"}) for word in chance.choices(_WORDS, k=EVENTS - 3)),
        event({}, "stop"),
        b"data: [DONE]\n\n",
    ]


def _prose(chance: random.Random, length: int) -> str:
    return " ".join(chance.choices(_WORDS, k=length // 3))[:length]


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
