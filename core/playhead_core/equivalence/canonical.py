"""Turns a request into the form that is compared: one JSON value, less the protocol's own noise."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from msgspec import Struct
from msgspec.structs import replace

from playhead_core import jsonvalue
from playhead_core.channels import CHANNELS, Channel, OnChannel
from playhead_core.equivalence import pruning
from playhead_core.equivalence.credentials import Credentials
from playhead_core.equivalence.patterns import UUID
from playhead_core.exchange import Exchange, Request, header, parse_body
from playhead_core.history_cache import Histories, shared_length
from playhead_core.hosts import address
from playhead_core.jsonvalue import Json, JsonObject, JsonPath, dig
from playhead_core.profiles import Matching
from playhead_core.protocols import dialects, mcp
from playhead_core.redactions import url_pattern
from playhead_core.run_info import Setup
from playhead_core.secrets import BLANK
from playhead_core.secrets.headers import without_user

_MCP_NOISE = (
    ("params", "clientInfo"),
    ("params", "_meta", "io.modelcontextprotocol/clientInfo"),
    *(
        ("params", "_meta", key)
        for key in ("progressToken", "traceparent", "tracestate", "baggage")
    ),
)
_BOUNDARY = re.compile(rb"(?:\r\n)?(--[^\r\n]{1,70})\r\ncontent-", re.IGNORECASE)
# Cheaper than UUID where there is none, since it starts with a literal.
_MAY_HOLD_UUID = re.compile(rb"-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-")
# A header that says which page of a listing is wanted.
_PAGING_HEADER = re.compile(
    r"\b(?:continuation|cursor|marker|page|paging|pagination|offset|next|skip|sync|delta|resume)"
    r"(?:-?token)?$"
)
_NO_UUIDS: frozenset[str] = frozenset()


class CanonicalRequest(Struct, OnChannel, eq=False):
    """A request in the form that is compared."""

    # Its `upstream`, `method`, `path`, `query`, `headers` and `body`.
    fields: JsonObject
    # Equal for requests that are equal as they stand.
    digest: bytes
    # Equal for all requests that could be equivalent, and different for most others.
    shape: Hashable
    channel: Channel
    at_ms: float
    # In the recording; None for a live request.
    seq: int | None = None
    url: str = ""
    # The model's id for a call of an own tool. It is not compared, but tells equal calls apart.
    use_id: Json = None


class _Part(NamedTuple):
    """A message, or a tool's definition."""

    item: Json
    number: bytes
    serialised: bytes
    uuids: frozenset[str]


_ITEM, _NUMBER = itemgetter(0), itemgetter(1)


class Sent:
    """What one run's requests have held, to tell whether an id is new to it."""

    def __init__(self) -> None:
        self._uuids: set[str] = set()
        self._texts: set[bytes] = set()
        self._last_fields: JsonObject = {}

    def __contains__(self, word: str) -> bool:
        if "-" in word and UUID.fullmatch(word):
            return word in self._uuids
        wanted = word.encode(errors="replace")
        return any(wanted in text for text in self._texts)

    def add(self, serialised: bytes, uuids: frozenset[str]) -> None:
        self._texts.add(serialised)
        self._uuids |= uuids

    def add_fields(self, fields: JsonObject) -> None:
        """Add what a request holds beside its messages, which is mostly what the last one held."""
        if fields != self._last_fields:
            self._last_fields = fields
            for serialised in map(jsonvalue.dump, fields.values()):
                self.add(serialised, _uuids(serialised))


class Canonicalizer:
    """Makes the canonical requests of both runs. Equal messages become one shared object."""

    def __init__(
        self,
        rules: Setup,
        agents: Matching,
        credentials: Credentials,
        *,
        headers_known: bool,
    ) -> None:
        self._credentials = credentials
        self._extra_headers = tuple(name.lower() for name in rules.match_headers)
        self._headers_known = headers_known
        self._finders: list[Callable[[Json], Iterable[JsonPath]]]
        self._finders = [pruning.jsonpath_finder(query) for query in rules.ignore]
        if agents.ignore:
            self._finders.append(pruning.dotted_finder(agents.ignore))
        self._reminders = agents.reminders
        self._ignored_parameters = pruning.ignored_parameters(rules.ignore)
        self._parts: dict[bytes, _Part] = {}
        # Holds the original too, so that its id is not given to another object.
        self._recorded_parts: dict[int, tuple[Json, _Part]] = {}
        self._recorded = Histories(self._recorded_part)
        self._live = Histories(self._live_part)
        # Of the recorded run, and of the live one.
        self.sent = Sent(), Sent()

    def canonical(
        self, channel: Channel, request: Request, at_ms: float, seq: int | None = None
    ) -> CanonicalRequest:
        body = self._body(channel, request)
        outline, rest = body, {"body": body}
        if isinstance(body, dict):
            body, outline, rest = dict(body), dict(body), dict(body)
            for key, items in body.items():
                if isinstance(items, list) and items and isinstance(items[0], dict):
                    body[key], outline[key] = self._intern(items, recorded=seq is not None)
                    del rest[key]
        fields = self._envelope(channel, request)
        serialised = jsonvalue.dump([channel, fields, outline], sort_keys=True)
        self.sent[seq is None].add_fields(rest | {"": fields.copy()})
        fields["body"] = body
        shape = (channel, fields["method"], _shape(body))
        digest = blake2b(serialised, digest_size=16).digest()
        use_id = (
            dig(request.body, "params", "_meta", "callId") if CHANNELS[channel].is_own else None
        )
        return CanonicalRequest(fields, digest, shape, channel, at_ms, seq, request.url, use_id)

    def _intern(self, items: list[Json], *, recorded: bool) -> tuple[list[Json], bytes]:
        parts = (self._recorded if recorded else self._live).map(items)
        interned = [*map(_ITEM, parts)]
        # A recording's canonical request is kept, and a second list for each turn would add up.
        is_as_given = recorded and shared_length(interned, items) == len(items)
        return items if is_as_given else interned, b"".join(map(_NUMBER, parts))

    def _recorded_part(self, item: Json) -> _Part:
        if (known := self._recorded_parts.get(id(item))) is None:
            known = self._recorded_parts[id(item)] = (item, self._part(item))
            self.sent[0].add(known[1].serialised, known[1].uuids)
        return known[1]

    def _live_part(self, item: Json) -> _Part:
        # A listener hands on the recorded objects where it can.
        part = known[1] if (known := self._recorded_parts.get(id(item))) else self._part(item)
        self.sent[1].add(part.serialised, part.uuids)
        return part

    def _part(self, item: Json) -> _Part:
        item = _without_null_content(item)
        serialised = jsonvalue.dump(item, sort_keys=True)
        if (part := self._parts.get(serialised)) is None:
            number = len(self._parts).to_bytes(4)
            part = self._parts[serialised] = _Part(item, number, serialised, _uuids(serialised))
        return part

    def _envelope(self, channel: Channel, request: Request) -> JsonObject:
        if request.named_server is not None:
            return {"upstream": request.url, "method": request.method}
        upstream, path, query = _place(request.url)
        names = (
            CHANNELS[channel].matched_headers if self._headers_known else ()
        ) + self._extra_headers
        sent = dict(request.headers)
        if self._headers_known and CHANNELS[channel].is_web:
            names += tuple(filter(_PAGING_HEADER.search, sent))
        headers = {name: _header_value(name, request) for name in names if name in sent}
        return {
            "upstream": upstream,
            "method": request.method,
            "path": path,
            "query": self._query(request, query) if query else {},
            "headers": {name: value for name, value in headers.items() if value not in ("", "*/*")},
        }

    def _query(self, request: Request, query: str) -> JsonObject:
        fields = {
            name: self._credentials.as_recorded(name, value) if isinstance(value, str) else value
            for name, value in _form(query).items()
            if name not in self._ignored_parameters
        }
        # In a call to a model a `key` is only ever a credential, whatever it looks like.
        return (
            fields | {"key": BLANK} if "key" in fields and dialects.recognise(request) else fields
        )

    def _body(self, channel: Channel, request: Request) -> Json:
        body: Json = request.body
        if isinstance(body, bytes):
            body = _read_bytes(body, header(request.headers, "content-type") or "")
        elif CHANNELS[channel].is_own:
            body = _bare_message(_without_noise(body, [("params", "_meta")]))
        elif CHANNELS[channel].is_mcp:
            body = [*map(_bare_message, body)] if isinstance(body, list) else _bare_message(body)
        elif dialect := dialects.recognise(request):
            body = _without_noise(body, dialect.noise)
        body = pruning.without(body, [path for find in self._finders for path in find(body)])
        return pruning.without_reminders(body, self._reminders)


@lru_cache(maxsize=1024)
def _place(url: str) -> tuple[str, str, str]:
    """Split a URL into its upstream, path and query."""
    target = address(without_user(url))
    upstream = (target._replace(host="localhost") if target.is_loopback else target).origin
    return upstream, unquote(re.sub("%2[fF]", "%252F", target.path)) or "/", target.query


def _uuids(serialised: bytes) -> frozenset[str]:
    if not _MAY_HOLD_UUID.search(serialised):
        return _NO_UUIDS
    return frozenset(found[0] for found in UUID.finditer(serialised.decode()))


def _shape(body: Json) -> Hashable:
    if not isinstance(body, dict):
        return None
    lengths = sorted(len(value) for value in body.values() if isinstance(value, list))
    return (*lengths, str(body.get("method")), str(dig(body, "params", "name")))


def _header_value(name: str, request: Request) -> str:
    values = ",".join(value for key, value in request.headers if key == name)
    items = [item.strip() for item in values.split(",")]
    return ",".join(sorted(items) if name.endswith("-beta") else items)


def _without_noise(value: Json, noise: Iterable[Sequence[str]]) -> Json:
    return pruning.without(value, [path for each in noise for path in pruning.places(value, each)])


def _without_null_content(message: Json) -> Json:
    """Drop `content: null` from a turn that only calls tools. Only some SDKs send it."""
    match message:
        case {"role": "assistant", "tool_calls": [_, *_], "content": None}:
            return {key: value for key, value in message.items() if key != "content"}
    return message


def _bare_message(message: Json) -> Json:
    if not mcp.is_message(message):
        return message
    bare = dict(_without_noise(message, _MCP_NOISE))
    # Whether there is an id tells a request from a notification; which id it is tells nothing.
    if mcp.is_request(message):
        bare["id"] = None
    if isinstance(params := bare.pop("params", None), dict):
        unnamed = ("requestId", "reason") if bare.get("method") == mcp.CANCELLED else ()
        params = {k: v for k, v in params.items() if k not in unnamed and (k != "_meta" or v)}
    return bare | {"params": params} if params else bare


def _form(text: str) -> JsonObject:
    fields = parse_qs(text, keep_blank_values=True, errors="surrogateescape")
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def _read_bytes(body: bytes, content_type: str) -> Json:
    # A multipart boundary is random. The body shows it even where the header has been lost.
    if boundary := _BOUNDARY.match(body):
        parts = (b"\r\n" + body[boundary.start(1) :]).split(b"\r\n" + boundary[1])[1:]
        return {"parts": [_read_part(part) for part in parts if not part.startswith(b"--")]}
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return f"{len(body):,} bytes, BLAKE2 {blake2b(body, digest_size=20).hexdigest()}"
    return _form(text) if "x-www-form-urlencoded" in content_type and "=" in text else text


def _read_part(part: bytes) -> JsonObject:
    head, _, data = part.partition(b"\r\n\r\n")
    lines = (line.partition(":") for line in head.decode(errors="replace").strip().splitlines())
    fields: JsonObject = {name.lower(): value.strip() for name, _, value in lines}
    fields.pop("content-length", None)
    content = parse_body(data) if "json" in fields.get("content-type", "") else data
    return fields | {"content": _read_bytes(content, "") if isinstance(content, bytes) else content}


class RedactedUrls:
    """Lets an imported request whose URL was redacted match on all that is left of it."""

    def __init__(self, canonicalizer: Canonicalizer, imported: Sequence[Exchange]) -> None:
        self._canonicalizer = canonicalizer
        patterns = ((each, url_pattern(without_user(each.request.url))) for each in imported)
        self._redacted = {each.seq: (each, pattern) for each, pattern in patterns if pattern}

    def __contains__(self, old: CanonicalRequest) -> bool:
        return old.seq in self._redacted

    def filled_in(self, old: CanonicalRequest, new: CanonicalRequest) -> CanonicalRequest:
        """Return the recorded request with the live one's URL, if that fits the redacted one."""
        if old.seq is None or old.seq not in self._redacted:
            return old
        exchange, pattern = self._redacted[old.seq]
        if not pattern.fullmatch(unquote(without_user(new.url))):
            return old
        request = replace(exchange.request, url=new.url)
        return self._canonicalizer.canonical(old.channel, request, old.at_ms, old.seq)
