"""Anthropic's Messages API."""

from playhead_core.dialects.base import Dialect
from playhead_core.jsonvalue import JsonObject


class AnthropicMessages(Dialect):
    name = "anthropic-messages"

    def recognises(self, url: str, body: JsonObject) -> bool:
        has_shape = "model" in body and isinstance(body.get("messages"), list)
        return url.endswith("/messages") and has_shape
