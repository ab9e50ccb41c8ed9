"""Decodes OpenAI's legacy Completions, which vLLM, Ollama and others also serve."""

import re

from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.protocols.dialects.openai_chat import OpenAIChat


class OpenAICompletions(OpenAIChat):
    name = "openai-completions"
    paths = re.compile(r"(?<!/chat)/completions$")
    content_fields = ("model", "prompt")

    def is_request(self, body: JsonObject) -> bool:
        return isinstance(body.get("prompt"), str | list)

    def messages_in(self, body: JsonObject) -> list[JsonObject]:
        prompt: Json = body.get("prompt")
        # A list of numbers is one text, already cut into tokens.
        is_many = isinstance(prompt, list) and not isinstance(dig(prompt, 0), int)
        return [
            {"role": "user", "content": str(each)} for each in (prompt if is_many else [prompt])
        ]
