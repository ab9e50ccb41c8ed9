"""Defines the interface that each model API's dialect implements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from urllib.parse import unquote

from playhead_core.exchange import Request
from playhead_core.jsonvalue import JsonObject, dig, objects, string
from playhead_core.protocols.dialects.neutral import Message, ModelReply, OfferedTool
from playhead_core.streams.framing import Event

# Google and Amazon name the model in the path, before the verb.
_MODEL_IN_PATH = re.compile(
    r"/model/(.+)/(?:converse|invoke)[\w-]*$|/(?:models|tunedModels|endpoints)/([^/]+):\w+$"
)
_AZURE_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
# Routes on which a cloud serves other vendors' models, each in its vendor's format.
THIRD_PARTY_ROUTES = r"/model/.+/invoke(?:-with-response-stream)?|:(?:streamR|r)awPredict"


class Dialect(ABC):
    """Reads one API's requests and replies. No method may raise, whatever JSON it is given."""

    name: str
    # How the paths of its calls end.
    paths: re.Pattern[str]
    # How the path ends at which a reply is fetched later; its group is the reply's id.
    poll_paths: re.Pattern[str] | None = None
    # False for an API that only ever sends plain bodies.
    streams = True
    # Request fields that cannot change the answer; `*` is any index or key. Replay skips them.
    noise: tuple[tuple[str, ...], ...] = ()
    # Request fields that the readers below account for. The others are parameters.
    content_fields: tuple[str, ...] = ("model", "messages", "tools")

    def recognises(self, url: str, body: JsonObject) -> bool:
        """Tell whether a request is in this dialect. `url` has no query."""
        return self.paths.search(url) is not None and self.is_request(body)

    def is_request(self, body: JsonObject) -> bool:
        return isinstance(body.get("messages"), list)

    @abstractmethod
    def is_reply(self, value: JsonObject) -> bool:
        """Tell whether a plain body, or an event of a stream, is in this dialect and no other."""

    def is_last(self, body: JsonObject) -> bool:
        """Tell whether a plain body is a whole reply, and not the first event of a cut stream."""
        return True

    def error_body(self, status: int, code: str, message: str) -> JsonObject:
        """Build an error of Playhead's own, in the shape whose message this API's SDKs print."""
        # Amazon's SDKs, which carry several dialects, read only a message at the top.
        return error_body(code, message) | {"message": message}

    def requested_model(self, request: Request) -> str | None:
        path = bare_url(request.url)
        if found := _MODEL_IN_PATH.search(path):
            return unquote(found[1] or found[2])
        deployment = _AZURE_DEPLOYMENT.search(path)
        return string(dig(request.body, "model")) or (deployment[1] if deployment else None)

    def continues(self, body: JsonObject) -> str | None:
        """Return the id of the reply or conversation, kept by the provider, that this continues."""
        return None

    def refers_to(self, message: JsonObject) -> str | None:
        """Return the id of the item of an earlier reply that this message only stands for."""
        return None

    def system_prompt(self, body: JsonObject) -> str:
        """Return the system prompt, if the API keeps it apart from the messages."""
        return ""

    def messages_in(self, body: JsonObject) -> list[JsonObject]:
        """Return the request's own message objects, not copies, so that each is read only once."""
        return objects(body.get("messages"))

    def tools_in(self, body: JsonObject) -> list[JsonObject]:
        return objects(body.get("tools"))

    def parameters_within(self, body: JsonObject) -> JsonObject:
        """Return any parameters that the API nests inside its `content_fields`."""
        return {}

    @abstractmethod
    def read_message(self, message: JsonObject) -> Message: ...

    def read_tool(self, tool: JsonObject) -> OfferedTool:
        """Read a tool's definition. A built-in tool has no name, and is named by its type."""
        if name := string(tool.get("name")):
            schema = tool.get("parameters", tool.get("format"))
            return OfferedTool(name, string(tool.get("description")), schema)
        name = string(tool.get("server_label")) or string(tool.get("type")) or ""
        return OfferedTool(name, string(tool.get("server_description")), tool)

    @abstractmethod
    def read_reply(self, body: JsonObject) -> ModelReply:
        """Read a plain reply's body, or the body that `assemble` made of a stream."""

    @abstractmethod
    def assemble(self, events: Sequence[Event]) -> tuple[JsonObject, bool]:
        """Join a stream's events into a plain body, and tell whether its last event came."""


def bare_url(url: str) -> str:
    return url.partition("#")[0].partition("?")[0].rstrip("/")


def error_body(code: str, message: str) -> JsonObject:
    """Build an error in the shape that OpenAI's and Anthropic's clients both read."""
    error = {"type": "invalid_request_error", "code": code, "message": message}
    return {"type": "error", "error": error}
