"""Shows a run in the shape of VCR's cassette, for the tests that assert on the `vcr` fixture."""

from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from http.client import responses
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

if TYPE_CHECKING:
    from playhead.client.run import Run

_Spelling = Callable[[str], str]


class Headers(MutableMapping[str, Any]):
    """Finds a header by its name in any case."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        self._pairs = {name.lower(): (name, value) for name, value in pairs}

    def __getitem__(self, name: str) -> Any:
        return self._pairs[name.lower()][1]

    def __setitem__(self, name: str, value: Any) -> None:
        self._pairs[name.lower()] = name, value

    def __delitem__(self, name: str) -> None:
        del self._pairs[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, _ in self._pairs.values()])

    def __len__(self) -> int:
        return len(self._pairs)

    def __repr__(self) -> str:
        return repr(dict(self))

    def copy(self) -> "Headers":
        return Headers(self.items())


class VcrRequest:
    def __init__(self, interaction: Mapping[str, Any], spelling: _Spelling = str) -> None:
        self.method: str = interaction["method"]
        self.uri = self.url = str(interaction["url"])
        self.headers = Headers((spelling(name), value) for name, value in interaction["headers"])
        self.body = b64decode(interaction["body"]) or None
        parts = urlsplit(self.uri)
        self.scheme = self.protocol = parts.scheme
        self.host, self.path = parts.hostname, parts.path
        self.port = parts.port or {"https": 443, "http": 80}.get(parts.scheme)
        self.query = sorted(parse_qsl(parts.query))

    def __repr__(self) -> str:
        return f"<Request ({self.method}) {self.uri}>"


class VcrCassette:
    """Holds what the cassette does, as VCR's: recorded requests, whether or not they are played."""

    def __init__(self, run: "Run") -> None:
        self._run = run
        self.path = self._path = str(run.path)

    def __len__(self) -> int:
        return len(self._stored()["interactions"])

    @property
    def data(self) -> list[tuple[VcrRequest, dict[str, Any]]]:
        return [(VcrRequest(each), response_of(each)) for each in self._stored()["interactions"]]

    @property
    def requests(self) -> list[VcrRequest]:
        return [request for request, _ in self.data]

    @property
    def responses(self) -> list[dict[str, Any]]:
        return [response for _, response in self.data]

    @property
    def play_counts(self) -> "Counter[int]":
        return +Counter(dict(enumerate(it["played"] for it in self._stored()["interactions"])))

    @property
    def play_count(self) -> int:
        return sum(self.play_counts.values())

    @property
    def all_played(self) -> bool:
        return len(self.play_counts) == len(self)

    @property
    def record_mode(self) -> str:
        return str(self._stored()["mode"])

    @property
    def write_protected(self) -> bool:
        return bool(self._stored()["offline"])

    @property
    def dirty(self) -> bool:
        return bool(self._stored()["added"])

    def responses_of(self, request: Any) -> list[dict[str, Any]]:
        """Return the responses to a method and URL, which is VCR's default for matching."""
        wanted = request.method, request.uri
        return [response for each, response in self.data if (each.method, each.uri) == wanted]

    def rewind(self) -> None:
        self._run._ask("rewind")

    def _stored(self) -> Any:
        return self._run._ask("interactions")


def response_of(interaction: Mapping[str, Any], spelling: _Spelling = str) -> dict[str, Any]:
    headers: dict[str, list[str]] = {}
    for name, value in interaction["reply_headers"]:
        headers.setdefault(spelling(name), []).append(value)
    status = interaction["status"]
    return {
        "status": {"code": status, "message": responses.get(status, "")},
        "headers": Headers(headers.items()),
        "body": {"string": b64decode(interaction["reply"])},
    }
