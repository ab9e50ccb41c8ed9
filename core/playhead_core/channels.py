"""The kinds of traffic that Playhead records, and everything in which their handling differs.

Code asks a channel's traits, and never compares its name. A trait has no default, so the row of
a new channel has to decide each of them.
"""

from typing import Literal, NamedTuple

type Channel = Literal["model", "mcp", "http", "tool"]


class Traits(NamedTuple):
    # Bodies are MCP's JSON-RPC messages, and a server is known by its whole URL or by a name.
    # Otherwise a call is an HTTP request and its response.
    is_mcp: bool
    # Requests go to a model's API. They are decoded, hold tools' results, and have signed fields.
    is_model: bool
    # Requests go to any site. A reply may be a file or an endless stream, or no part of the test.
    is_web: bool
    # Calls go to the agent's own functions and commands, through a hook in its process.
    is_own: bool
    # A call may change its server's state, so a replay keeps reads and writes in order.
    may_write: bool
    # The same request should get the same reply, so a live one is held against the recorded one.
    is_repeatable: bool
    # Bodies are searched for the fields of a login.
    may_log_in: bool
    # The request headers that change the answer, and so are compared.
    matched_headers: tuple[str, ...]


CHANNELS: dict[Channel, Traits] = {
    "model": Traits(
        is_mcp=False,
        is_model=True,
        is_web=False,
        is_own=False,
        may_write=False,
        is_repeatable=False,
        may_log_in=False,
        matched_headers=("anthropic-version", "anthropic-beta", "openai-beta", "range"),
    ),
    "mcp": Traits(
        is_mcp=True,
        is_model=False,
        is_web=False,
        is_own=False,
        may_write=True,
        is_repeatable=True,
        may_log_in=True,
        matched_headers=("last-event-id",),
    ),
    "http": Traits(
        is_mcp=False,
        is_model=False,
        is_web=True,
        is_own=False,
        may_write=True,
        is_repeatable=True,
        may_log_in=True,
        matched_headers=(
            *("accept", "range", "if-match", "if-none-match"),
            *("x-amz-target", "soapaction"),
        ),
    ),
    "tool": Traits(
        is_mcp=True,
        is_model=False,
        is_web=False,
        is_own=True,
        may_write=True,
        is_repeatable=True,
        may_log_in=True,
        matched_headers=(),
    ),
}


class OnChannel:
    """Gives a class that has a `channel` that channel's traits."""

    __slots__ = ()
    channel: Channel

    @property
    def traits(self) -> Traits:
        return CHANNELS[self.channel]
