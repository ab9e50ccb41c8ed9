"""Gives recorded MCP replies the ids and progress tokens of the live request."""

from collections.abc import Sequence

from playhead_core import framing, jsonvalue, mcp
from playhead_core.exchange import Exchange, Frame, Request
from playhead_core.framing import Event
from playhead_core.jsonvalue import Json, JsonObject, dig


def readdress(recorded: Exchange, live: Request, frames: Sequence[Frame]) -> Sequence[Frame]:
    """Messages that need no change keep their bytes."""
    pairs = list(
        zip(mcp.requests_in(recorded.request.body), mcp.requests_in(live.body), strict=False)
    )
    ids = {_key(old["id"]): new["id"] for old, new in pairs}
    tokens = {_key(mcp.progress_token(old)): mcp.progress_token(new) for old, new in pairs}
    kind = mcp.reply_framing(recorded.request, recorded.reply)

    def edit(event: Event) -> Event:
        value = event.json
        if not (messages := mcp.messages_in(value)):
            return event
        before = jsonvalue.dump(messages)
        kept = [message for message in messages if _readdress(message, ids, tokens)]
        if jsonvalue.dump(kept) == before:
            return event
        if not kept:
            return Event(b"")
        return kind.with_data(event, jsonvalue.dump(kept if isinstance(value, list) else kept[0]))

    return framing.rewrite(frames, kind, lambda events: [edit(event) for event in events])


def _key(identifier: Json) -> bytes:
    """So that 1 and "1" differ."""
    return jsonvalue.dump(identifier)


def _readdress(message: JsonObject, ids: dict[bytes, Json], tokens: dict[bytes, Json]) -> bool:
    """Changes the message in place. False if it is for no live request, and could mislead."""
    if mcp.is_response(message) and message.get("id") is not None:
        if (key := _key(message["id"])) not in ids:
            return False
        message["id"] = ids[key]
    if mcp.method_is(message, ["notifications/progress"]):
        if (token := tokens.get(_key(dig(message, "params", "progressToken")))) is None:
            return False
        message["params"]["progressToken"] = token
    for part in ("params", "result"):
        subscription = dig(message, part, "_meta", mcp.SUBSCRIPTION_KEY)
        if subscription is not None and _key(subscription) in ids:
            message[part]["_meta"][mcp.SUBSCRIPTION_KEY] = ids[_key(subscription)]
    return True
