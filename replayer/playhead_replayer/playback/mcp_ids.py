"""Gives recorded MCP replies the ids and progress tokens of the live requests."""

from collections.abc import Sequence

from playhead_core import jsonvalue
from playhead_core.exchange import Exchange, Frame, Request
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.protocols import mcp
from playhead_core.streams import framing
from playhead_core.streams.framing import Event


class McpIdMap:
    """Maps one server's recorded ids and progress tokens to the live ones.

    It outlasts an exchange, since a listening stream refers to other calls.
    """

    def __init__(self) -> None:
        self._ids: dict[bytes, Json] = {}
        self._tokens: dict[bytes, Json] = {}
        # Requests whose own stream ended unanswered, to be resumed on another.
        self._interrupted: set[bytes] = set()

    def note(self, recorded: Exchange, live: Request) -> None:
        recorded_requests = mcp.requests_in(recorded.request.body)
        for old, new in zip(recorded_requests, mcp.requests_in(live.body), strict=False):
            self._ids[_key(old["id"])] = new["id"]
            self._tokens[_key(mcp.progress_token(old))] = mcp.progress_token(new)
        if recorded.status == 200 and recorded.ending and recorded.ending.how != "abandoned":
            unanswered = (request for request, response in mcp.calls(recorded) if not response)
            self._interrupted.update(_key(request["id"]) for request in unanswered)

    def with_live_ids(
        self, recorded: Exchange, frames: Sequence[Frame], kind: framing.Framing
    ) -> Sequence[Frame]:
        """Put the live ids into a reply's frames. Messages that need no change keep their bytes."""
        own = {_key(request["id"]) for request in mcp.requests_in(recorded.request.body)}
        awaited = own | self._interrupted

        def edit(event: Event) -> Event:
            value = event.json
            if not (messages := mcp.messages_in(value)):
                return event
            before = jsonvalue.dump(messages)
            kept = [message for message in messages if self._replace_ids(message, awaited)]
            if jsonvalue.dump(kept) == before:
                return event
            if not kept:
                return Event(b"")
            return kind.with_data(
                event, jsonvalue.dump(kept if isinstance(value, list) else kept[0])
            )

        return framing.rewrite(frames, kind, lambda events: [edit(event) for event in events])

    def _replace_ids(self, message: JsonObject, awaited: set[bytes]) -> bool:
        """Change a message's ids in place. Returns False if no live request is waiting for it."""
        if mcp.is_response(message) and message.get("id") is not None:
            if (key := _key(message["id"])) not in awaited:
                return False
            message["id"] = self._ids[key]
        if mcp.method_is(message, ["notifications/progress"]):
            if (token := self._tokens.get(_key(dig(message, "params", "progressToken")))) is None:
                return False
            message["params"]["progressToken"] = token
        for part in ("params", "result"):
            subscription = dig(message, part, "_meta", mcp.SUBSCRIPTION_KEY)
            if subscription is not None and _key(subscription) in self._ids:
                message[part]["_meta"][mcp.SUBSCRIPTION_KEY] = self._ids[_key(subscription)]
        return True


def _key(identifier: Json) -> bytes:
    """Make an id hashable, in a way that tells 1 from "1"."""
    return jsonvalue.dump(identifier)
