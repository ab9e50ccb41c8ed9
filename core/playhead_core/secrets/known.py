"""Learns one run's secrets from its environment and traffic, and replaces them in text."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from playhead_core import jsonvalue
from playhead_core.channels import Channel
from playhead_core.errors import compile_pattern
from playhead_core.exchange import Exchange, Headers, body_bytes
from playhead_core.jsonvalue import Json
from playhead_core.protocols import providers
from playhead_core.secrets import mentions, rules, shapes, urls
from playhead_core.secrets.spellings import HEAD, Span, Spellings
from playhead_core.secrets.urls import BLANK
from playhead_core.streams.editing import Edit, Exempt, edit_json, edit_text, is_opaque

# What a replayed agent is given for a key.
DUMMY_KEY = "playhead-dummy-key"
# Stands for one secret wherever it appears in text. Unchanged by URL, JSON and shell quoting.
PLACEHOLDER = re.compile(r"__scrubbed_(?:(\d{1,9})|k[0-9a-f]{3})__")

_SHAPE_STARTS = tuple(start for shape in shapes.SHAPES for start in shape.starts)
_SHAPE_BEGINNINGS = frozenset(
    start[:length] for start in _SHAPE_STARTS for length in range(1, len(start) + 1)
)
_SHAPE_IN_PROGRESS = re.compile(rf"(?:{'|'.join(map(re.escape, _SHAPE_STARTS))})[\w.-]*\Z")
_UNUSUAL_ESCAPE = re.compile(r"\\[u/bf]")
_RANDOM_LOOKING = re.compile(r"\d|[a-z][A-Z].*[a-z][A-Z]")
_COOKIE_VALUE = re.compile(r"=\"?([^;\"]{12,})")


class Secrets:
    def __init__(
        self, environ: Mapping[str, str] | None = None, patterns: Iterable[str] = ()
    ) -> None:
        self.patterns = [compile_pattern(pattern) for pattern in patterns]
        # Each secret that has been removed from somewhere, and its kind.
        self._removed: dict[str, str] = {}
        self._spellings = Spellings()
        self._numbers: dict[str, int] = {}
        # Whether a value has been learnt that no shape would find.
        self._knows_shapeless = False
        # The number of the last placeholder. A replay starts after those of its cassette.
        self.last_number = 0
        self.learn_variables(environ or {})

    @property
    def removed(self) -> Counter[str]:
        """Count the distinct secrets of each kind that were scrubbed."""
        return Counter(self._removed.values())

    @property
    def knowledge(self) -> int:
        """Return a number that grows with each secret that is learnt."""
        return len(self._spellings.meanings)

    def forget_removed(self) -> None:
        """Reset the count of removed secrets. The secrets themselves stay known."""
        self._removed.clear()

    def learn(self, value: str, kind: str) -> None:
        is_new = value not in self._spellings.meanings and "__scrubbed" not in value
        if is_new and rules.is_distinctive(value):
            self._spellings.add(value, kind)
            self._knows_shapeless |= all(span[2] != value for span in shapes.spans(value))

    def learn_variables(self, environ: Mapping[str, str]) -> None:
        for name, value in environ.items():
            # AZURE_TOKEN_CREDENTIALS, for one, only names a kind of login.
            if name not in providers.CLOUD_SETTINGS:
                self._learn_variable(name, value)

    def learn_from(self, exchange: Exchange) -> None:
        """Learn an exchange's secrets without scrubbing it, since earlier ones may hold them."""
        self.scrub_url(exchange.request.url)
        self.scrub_headers(
            exchange.request.headers + (exchange.head.headers if exchange.head else [])
        )
        if exchange.traits.may_log_in:
            for data in (body_bytes(exchange.request.body), exchange.reply):
                self.learn_from_body(data, exchange.channel)

    def learn_from_body(self, data: bytes, channel: Channel) -> None:
        self.learn_logins(text := data.decode(errors="replace"), channel)
        self._learn_named(text)

    def learn_logins(self, text: str, channel: Channel) -> None:
        for value in mentions.logins_in(text, channel):
            self.learn(value, "named credential")

    def find(self, text: str) -> list[Edit]:
        """Return an edit for each secret in the text, which puts its placeholder there."""
        self._learn_named(text)
        edits, at = [], 0
        for start, stop, value, kind in sorted(self._spans(text), key=lambda s: (s[0], -s[1])):
            if start >= at:
                edits.append(Edit(start, stop, self._placeholder(value, kind)))
            elif stop > at:
                edits[-1] = edits[-1]._replace(stop=stop)
            at = max(at, stop)
        if "\0" in text:
            # Binary formats have lengths and offsets inside, which must stay true.
            return [Edit(start, stop, "_" * (stop - start)) for start, stop, _ in edits]
        return edits

    def length_at(self, text: str, start: int) -> int | None:
        """Return the length of the secret that starts at `start`, if one does."""
        spans = self._spans(text[start:])
        return max((stop for begin, stop, _, _ in spans if begin == 0), default=None)

    def may_be_in(self, text: str) -> bool:
        """Search JSON or raw text as it stands. False means that its strings hold no secret."""
        self._learn_named(text)
        escapes_may_hide_one = _UNUSUAL_ESCAPE.search(text)
        return bool(self.patterns or escapes_may_hide_one or next(self._spans(text), None))

    def may_be_in_any(self, texts: list[str]) -> bool:
        # None is skipped, since each may name a credential to learn.
        return sum(map(self.may_be_in, texts)) > 0

    def may_be_left_in(self, scrubbed: bytes) -> bool:
        """Tell whether a reply that another run has scrubbed may still hold a secret of this one.

        That run found every name and shape. It may have lacked this run's values and patterns.
        """
        if self.patterns or self._knows_shapeless:
            return True
        return any(self._spellings.spans(scrubbed.decode(errors="replace")))

    def may_continue(self, text: str) -> bool:
        """Tell whether the text may end in the middle of a secret."""
        beginnings = self._spellings.beginnings
        for length in range(1, min(len(text), HEAD + 2) + 1):
            tail = text[-length:]
            # One or two letters in mid-word begin too many things to wait for.
            if (tail in beginnings or tail in _SHAPE_BEGINNINGS) and (
                length > 2 or not text[-length - 1 : -length].isalnum() or "\\" in text[-4:]
            ):
                return True
        if len(text) <= 3:
            return False
        if any(shapes.starts_in(text)) and (
            text.count(shapes.PRIVATE_KEY_START) > len(re.findall("-----END.*-----", text))
            or _SHAPE_IN_PROGRESS.search(text[-8192:])
        ):
            return True
        return mentions.ends_inside_one(text[-8192:]) or self._spellings.ends_inside_one(text)

    def scrub_text(self, text: str) -> str:
        return edit_text(text, self.find)

    def scrub_json(self, value: Json, exempt: Exempt = is_opaque) -> Json:
        suspect = self.may_be_in(jsonvalue.dump(value).decode())
        return edit_json(value, self.find, exempt) if suspect else value

    def scrub_headers(self, headers: Headers) -> Headers:
        blanked = [(name, self._blank_header(name, value)) for name, value in headers]
        if not self.may_be_in("\n&".join([value for _, value in blanked])):
            return blanked
        return [(name, self.scrub_text(value)) for name, value in blanked]

    def scrub_url(self, url: str) -> str:
        for value, is_sure in urls.credentials_of(url):
            self._note(value, "URL credential", learn=is_sure)
        return self.scrub_text(urls.blank_url(url))

    def scrub_command(self, command: list[str]) -> list[str]:
        for before, argument in zip(["", *command], command, strict=False):
            name, *value = re.split(r"=|: ", argument, maxsplit=1)
            if value and " " not in name and rules.is_secret_under(name, value[0]):
                self.learn(value[0].removeprefix("Bearer "), "command argument")
            elif re.fullmatch(r"--[\w-]+", before) and rules.is_secret_under(before, argument):
                self.learn(argument, "command argument")
        return [self.scrub_text(argument) for argument in command]

    def _learn_variable(self, name: str, value: str) -> None:
        if rules.is_secret_under(name, value := value.strip()):
            for each in (value, *(value.split(",") if name.upper().endswith("S") else ())):
                self.learn(each.strip(), "environment value")
        for password in mentions.url_passwords(value):
            self.learn(password, "environment value")

    def _learn_named(self, text: str) -> None:
        # What only looks like a credential is not worth a broken archive.
        for value in mentions.credentials_in(text) if "\0" not in text else ():
            self.learn(value, "named credential")

    def _spans(self, text: str) -> Iterator[Span]:
        yield from self._spellings.spans(text)
        yield from shapes.spans(text)
        for pattern in self.patterns:
            for found in pattern.finditer(text):
                # A pattern's first group, if it has one, is the secret and the rest is context.
                group = 1 if pattern.groups else 0
                if found[group] and "__scrubbed" not in found[group]:
                    yield *found.span(group), found[group], "value of your patterns"

    def _placeholder(self, value: str, kind: str) -> str:
        self._removed.setdefault(value, kind)
        if value not in self._numbers:
            self.last_number += 1
            self._numbers[value] = self.last_number
        return f"__scrubbed_{self._numbers[value]}__"

    def _note(self, value: str, kind: str, *, learn: bool = True) -> None:
        if "__scrubbed" not in value and value != DUMMY_KEY:
            self._removed.setdefault(value, kind)
            if learn:
                self.learn(value, kind)

    def _blank_header(self, name: str, value: str) -> str:
        if name in ("cookie", "set-cookie"):
            self._note(value, "cookie", learn=False)
            pairs = value if name == "cookie" else value.partition(";")[0]
            for found in _COOKIE_VALUE.findall(pairs):
                # Cookies also hold preferences, which are not random and may recur as text.
                if _RANDOM_LOOKING.search(found) or re.search("(?i)sess|auth|token", pairs):
                    self.learn(found, "cookie")
            # An agent may look in its cookie jar, so a cookie that is set keeps its name.
            return BLANK if name == "cookie" else re.sub(r"^([^=;]*=)?[^;]*", rf"\1{BLANK}", value)
        if name.startswith("mcp-param-"):
            # A copy of an argument in the body, perhaps in base64, where no secret would be seen.
            return BLANK
        if not rules.naming(name):
            return self.scrub_url(value) if name in ("location", "referer") else value
        scheme, _, credential = value.rpartition(" ")
        self._note(credential, "header credential", learn=rules.is_secret_under(name, credential))
        if scheme.lower() == "basic":
            with suppress(ValueError):
                password = base64.b64decode(credential).decode().partition(":")[2]
                self.learn(password, "header credential")
        return BLANK
