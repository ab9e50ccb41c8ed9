"""What a dialect provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from playhead_core.dialects.neutral import Message, OfferedTool, Reply
from playhead_core.dialects.shapes import objects, string
from playhead_core.exchange import Request
from playhead_core.framing import Event
from playhead_core.jsonvalue import JsonObject, dig


class Dialect(ABC):
    """Its readers are given untrusted JSON of any shape, and must not raise."""

    name: str
    # Request fields that cannot change the answer; `*` is any index or key. Replay skips them.
    noise: tuple[tuple[str, ...], ...] = ()
    # Request fields that the readers below account for. The others are parameters.
    content_fields: tuple[str, ...] = ("model", "messages", "tools")

    @abstractmethod
    def recognises(self, url: str, body: JsonObject) -> bool:
        """`url` is without its query."""

    def error_body(self, status: int, code: str, message: str) -> JsonObject:
        """An error of Playhead's own, in the shape whose message this API's SDKs print."""
        return error_body(code, message)

    def requested_model(self, request: Request) -> str | None:
        return string(dig(request.body, "model"))

    def system_prompt(self, body: JsonObject) -> str:
        """For an API that keeps it apart from the messages."""
        return ""

    def messages_in(self, body: JsonObject) -> list[JsonObject]:
        """The very objects of the request, so that each is read once however often it is resent."""
        return objects(body.get("messages"))

    def tools_in(self, body: JsonObject) -> list[JsonObject]:
        return objects(body.get("tools"))

    @abstractmethod
    def read_message(self, message: JsonObject) -> Message: ...

    @abstractmethod
    def read_tool(self, tool: JsonObject) -> OfferedTool: ...

    @abstractmethod
    def read_reply(self, body: JsonObject) -> Reply:
        """Of a plain body, or of what `assemble` made of a stream."""

    @abstractmethod
    def assemble(self, events: Sequence[Event]) -> tuple[JsonObject, bool]:
        """The plain body that a stream amounts to, and whether it reached its terminal event."""


def error_body(code: str, message: str) -> JsonObject:
    """The shape that OpenAI's and Anthropic's clients both read."""
    error = {"type": "invalid_request_error", "code": code, "message": message}
    return {"type": "error", "error": error}
