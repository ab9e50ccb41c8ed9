"""What a dialect provides."""

from abc import ABC, abstractmethod

from playhead_core.jsonvalue import JsonObject


class Dialect(ABC):
    name: str
    # Request fields that cannot change the answer; `*` is any index or key. Replay skips them.
    noise: tuple[tuple[str, ...], ...] = ()

    @abstractmethod
    def recognises(self, url: str, body: JsonObject) -> bool:
        """`url` is without its query."""

    def error_body(self, status: int, code: str, message: str) -> JsonObject:
        """An error of Playhead's own, in the shape whose message this API's SDKs print."""
        return error_body(code, message)


def error_body(code: str, message: str) -> JsonObject:
    """The shape that OpenAI's and Anthropic's clients both read."""
    error = {"type": "invalid_request_error", "code": code, "message": message}
    return {"type": "error", "error": error}
