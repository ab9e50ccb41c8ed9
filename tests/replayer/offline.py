"""Replays hand-made recordings in this process, between any two surroundings."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import datetime

from playhead.console import as_flags
from playhead_core.cassette import Cassette
from playhead_core.diagnostics import RunArguments, render
from playhead_core.equivalence import Equivalence
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.run_info import RunFooter, RunHeader, Setup, Surroundings
from playhead_core.secrets import Secrets
from playhead_core.source import Call
from playhead_replayer.live_plan import LivePlan
from playhead_replayer.matching.matcher import Matcher
from playhead_replayer.misses.reports import Reporter
from playhead_replayer.playback.source import Playback


@dataclass(frozen=True)
class Place:
    working: str
    home: str
    temp: str
    now: datetime

    def header(self, mode, setup=None):
        surroundings = Surroundings((self.working,), (self.home,), (self.temp,))
        return RunHeader(
            mode,
            self.now,
            surroundings=surroundings,
            setup=setup or Setup(strict_placeholders=True),
        )


LAPTOP = Place(
    "/Users/ada/My Shop",
    "/Users/ada",
    "/var/folders/x1/T",
    datetime.fromisoformat("2026-03-04T09:07:05-08:00"),
)
CI = Place(
    "/home/runner/work/shop",
    "/home/runner",
    "/tmp",
    datetime.fromisoformat("2027-11-21T17:45:30+05:30"),
)


def chat(*texts, **fields):
    messages = [
        text if isinstance(text, dict) else {"role": "user", "content": text} for text in texts
    ]
    body = {"model": "m", "messages": messages, **fields}
    return Request("POST", "https://api.openai.com/v1/chat/completions", [], body)


def tool(name, /, **arguments):
    params = {"name": name, "arguments": arguments}
    return Request.over_stdio(
        "bank", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    )


def result(text):
    content = [{"type": "text", "text": text}]
    return json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"content": content}}).encode() + b"\n"


def channel_of(request):
    if request.stdio_server or "/mcp" in request.url:
        return "mcp"
    return "http" if "shop.example" in request.url else "model"


def recording(*exchanges, place=LAPTOP, seconds_apart=1):
    """Each exchange is a request, or a request with its reply: bytes, or a list of frames."""
    cassette = Cassette(place.header("record"), [], RunFooter())
    for seq, given in enumerate(exchanges):
        request, reply = given if isinstance(given, tuple) else (given, b'{"reply": %d}' % seq)
        frames = [Frame(1, data) for data in ([reply] if isinstance(reply, bytes) else reply)]
        head = Head(1, None if request.stdio_server else 200)
        at_ms = seq * seconds_apart * 1000
        cassette.exchanges.append(
            Exchange(seq, at_ms, channel_of(request), request, head, frames, Ending(2))
        )
    return cassette


@dataclass
class Heard:
    head: Head = None
    frames: list = field(default_factory=list)

    async def start(self, head):
        self.head = head

    async def send(self, frames):
        self.frames += frames

    async def finish(self, ending, last_frames=()):
        self.frames += last_frames

    @property
    def body(self):
        return b"".join(frame.data for frame in self.frames)


class Replayer:
    def __init__(
        self, cassette, place=CI, *, exact=False, secrets=None, matching=Matcher, pace=0, **rules
    ):
        self.said = []
        setup, secrets = Setup(**rules), secrets or Secrets()
        equivalence = Equivalence(cassette, place.header("replay", setup), secrets, exact=exact)
        self.matcher = matching(cassette, equivalence, in_turn=setup.in_turn)
        reporter = Reporter(self.matcher, secrets, RunArguments("run", ["agent"]), [], LivePlan())
        self.playback = Playback(self.matcher, reporter, self._note, run_started=0, pace=pace)

    def _note(self, diagnostic):
        self.said.append(render([diagnostic], as_flags))

    def hear(self, request, seconds_in=0):
        heard = Heard()
        asyncio.run(
            self.playback.answer(
                Call(channel_of(request), request, None, started=seconds_in), heard
            )
        )
        return heard

    def played(self, *requests):
        """For each request, the recording that answered it, or None for a miss."""
        return [self.hear(request).head.played_seq for request in requests]


def hits(recorded, live, **options):
    return Replayer(recording(recorded), **options).played(live) == [0]
