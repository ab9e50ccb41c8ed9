"""The model APIs that Playhead understands. Adding one is a new file and a row in `DIALECTS`."""

from collections.abc import Iterable

from playhead_core.dialects.anthropic_messages import AnthropicMessages
from playhead_core.dialects.base import Dialect
from playhead_core.dialects.decoding import ModelCall, PromptReader, read_reply
from playhead_core.dialects.openai_chat import OpenAIChat
from playhead_core.exchange import Exchange, Request

__all__ = ["DIALECTS", "Dialect", "ModelCall", "model_calls", "read_reply", "recognise"]

DIALECTS: tuple[Dialect, ...] = (OpenAIChat(), AnthropicMessages())


def recognise(request: Request) -> Dialect | None:
    """The dialect of a call to a model, known by its path and shape on any host."""
    if request.method != "POST" or not isinstance(request.body, dict):
        return None
    path = request.url.partition("?")[0].rstrip("/")
    return next((each for each in DIALECTS if each.recognises(path, request.body)), None)


def model_calls(exchanges: Iterable[Exchange]) -> list[ModelCall]:
    """The exchanges that ask a model to generate, decoded."""
    readers = {dialect: PromptReader(dialect) for dialect in DIALECTS}
    return [
        ModelCall(each.seq, dialect, readers[dialect].read(each.request), read_reply(dialect, each))
        for each in exchanges
        if (dialect := recognise(each.request))
    ]
