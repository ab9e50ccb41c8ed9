"""The model APIs that Playhead understands. Adding one is a new file and a row in `DIALECTS`."""

from playhead_core.dialects.anthropic_messages import AnthropicMessages
from playhead_core.dialects.base import Dialect
from playhead_core.dialects.openai_chat import OpenAIChat
from playhead_core.exchange import Request

__all__ = ["DIALECTS", "Dialect", "recognise"]

DIALECTS: tuple[Dialect, ...] = (OpenAIChat(), AnthropicMessages())


def recognise(request: Request) -> Dialect | None:
    """The dialect of a call to a model, known by its path and shape on any host."""
    if request.method != "POST" or not isinstance(request.body, dict):
        return None
    path = request.url.partition("?")[0].rstrip("/")
    return next((each for each in DIALECTS if each.recognises(path, request.body)), None)
