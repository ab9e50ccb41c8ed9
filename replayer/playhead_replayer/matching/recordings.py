"""Holds a recorded exchange together with its state in a replay."""

import re
from functools import cached_property

from playhead_core import jsonvalue
from playhead_core.channels import CHANNELS, Channel
from playhead_core.equivalence import CanonicalRequest
from playhead_core.exchange import Ending, Exchange, Request
from playhead_core.hosts import address
from playhead_core.jsonvalue import dig
from playhead_core.protocols import mcp, outcome

# A provider's lists of models, and the polls of a background response.
_MODEL_LISTING = re.compile(r"/(?:models|api/tags|api/version|responses/[^/]+)/?$|/models/[^:]+$")


def is_listing(channel: Channel, request: Request) -> bool:
    """Tell whether a request may repeat or go unused, as handshakes and lists of tools may."""
    if CHANNELS[channel].is_mcp:
        return mcp.is_housekeeping(request) or mcp.method_of(request) == "tasks/get"
    is_read = request.method in ("GET", "HEAD")
    return (
        CHANNELS[channel].is_model
        and is_read
        and bool(_MODEL_LISTING.search(address(request.url).path))
    )


def server_of(channel: Channel, request: Request) -> str:
    if request.stdio_server is not None:
        return request.stdio_server
    target = address(request.url)
    return target.authority + target.path if CHANNELS[channel].is_mcp else target.authority


def tool_of(request: Request) -> str | None:
    name = dig(request.body, "params", "name")
    return name if mcp.method_of(request) == mcp.TOOL_CALL and isinstance(name, str) else None


def title(channel: Channel, request: Request) -> str:
    if CHANNELS[channel].is_mcp and mcp.messages_in(request.body):
        subject = dig(request.body, "params", "name") or dig(request.body, "params", "uri")
        what = " ".join(map(str, filter(None, (mcp.method_of(request) or "the answer", subject))))
        return f"{what} to {server_of(channel, request)}"
    target = address(request.url)
    return f"{request.method} {target.authority if target.host else ''}{target.path}"


def _ending(exchange: Exchange) -> Ending | None:
    """Return how to end the reply, or None if it was still going when the recording ended."""
    ending = exchange.ending
    if ending and ending.how != "abandoned":
        return ending
    # Clients often hang up on the last event, before the stream itself has ended.
    if not outcome.is_complete(exchange):
        return None
    return Ending(ending.at_ms if ending else exchange.frames[-1].at_ms)


class Recording:
    """A recorded exchange, and how often the live run has asked for it."""

    def __init__(
        self, exchange: Exchange, canonical: CanonicalRequest, *, is_optional: bool = False
    ) -> None:
        self.exchange = exchange
        self.canonical = canonical
        self.seq = exchange.seq
        self.is_listing = is_listing(exchange.channel, exchange.request)
        self.is_optional = is_optional
        self.times_asked = 0
        # It may take decoding the reply, which is best done while the agent boots.
        self.ending = _ending(exchange)

    @property
    def is_played(self) -> bool:
        return self.times_asked > 0

    @property
    def must_be_played(self) -> bool:
        """Tell whether the run fails if it ends now, without having asked for this."""
        is_excused = self.is_listing or self.is_optional or self.exchange.ending is None
        return not (self.is_played or is_excused)

    @property
    def is_fault(self) -> bool:
        return self.exchange.head is not None and self.exchange.head.source == "fault"

    @cached_property
    def server(self) -> str:
        return server_of(self.exchange.channel, self.exchange.request)

    @cached_property
    def title(self) -> str:
        return title(self.exchange.channel, self.exchange.request)

    @cached_property
    def answer(self) -> tuple[int | None, bytes]:
        """Return a value that is equal for two recordings which told the agent the same."""
        if not self.exchange.traits.is_mcp:
            return self.exchange.status, self.exchange.reply
        responses = [response or {} for _, response in mcp.calls(self.exchange)]
        return None, jsonvalue.dump([each | {"id": None} for each in responses], sort_keys=True)

    def ended_before(self, other: "Recording") -> bool:
        ending = self.exchange.ending
        return ending is not None and self.seq + ending.overlaps < other.seq
