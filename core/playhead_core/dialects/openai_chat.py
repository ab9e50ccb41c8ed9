"""OpenAI's Chat Completions, and the many APIs that copy it."""

from playhead_core.dialects.base import Dialect
from playhead_core.jsonvalue import JsonObject


class OpenAIChat(Dialect):
    name = "openai-chat"
    noise = (("prompt_cache_key",),)

    def recognises(self, url: str, body: JsonObject) -> bool:
        return url.endswith("/chat/completions") and isinstance(body.get("messages"), list)
