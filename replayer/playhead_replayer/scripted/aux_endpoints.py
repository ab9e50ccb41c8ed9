"""What clients ask of a provider besides answers: counts of tokens, and which models there are."""

import re

from playhead_core.exchange import Request
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.protocols.dialects.base import bare_url
from playhead_replayer.scripted.spelling import tokens

_LISTED_MODEL = "scripted"
_MODELS = re.compile(r"/models(?:/([^:]+))?$")
# By how the path ends, the field that holds the count.
_COUNTS = {
    "/messages/count_tokens": "input_tokens",
    "/responses/input_tokens": "input_tokens",
    ":countTokens": "totalTokens",
    "/count-tokens": "inputTokens",
}


def errand(request: Request) -> JsonObject | None:
    """The answer, if the request is one of these."""
    path = bare_url(request.url)
    if request.method == "POST":
        field = next((field for end, field in _COUNTS.items() if path.endswith(end)), None)
        return {field: tokens(request.body)} if field else None
    if request.method != "GET" or not (found := _MODELS.search(path)):
        return None
    model = _described(found[1] or _LISTED_MODEL)
    if found[1]:
        return model
    ends = dict.fromkeys(("first_id", "last_id"), _LISTED_MODEL)
    is_googles = "/v1beta" in path or "googleapis.com/" in path
    return {"object": "list", "data": [model], "has_more": False, **ends} | (
        {"models": [model]} if is_googles else {}
    )


def only_warms_up(request: Request) -> bool:
    """On a Responses WebSocket, a client may send its prompt ahead and ask for no answer."""
    return dig(request.body, "generate") is False


def _described(name: str) -> JsonObject:
    """With the fields of OpenAI, of Anthropic and of Google."""
    return {
        "id": name,
        "object": "model",
        "created": 0,
        "owned_by": "playhead",
        "type": "model",
        "display_name": name,
        "created_at": "1970-01-01T00:00:00Z",
        "name": f"models/{name}",
    }
