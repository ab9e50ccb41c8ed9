"""The secrets of one run: learnt from its environment and traffic, or known by their shape."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache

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

_MOST_REMEMBERED = 1024
_LONGEST_SHORT_TEXT = 1024
_LONGEST_DELTA, _MOST_DELTAS = 32, 1 << 14
_SHAPE_STARTS = tuple(start for shape in shapes.SHAPES for start in shape.starts)
_SHAPE_BEGINNINGS = frozenset(
    start[:length] for start in _SHAPE_STARTS for length in range(1, len(start) + 1)
)
_SHAPE_IN_PROGRESS = re.compile(rf"(?:{'|'.join(map(re.escape, _SHAPE_STARTS))})[\w.-]*\Z")
_NEEDLESS_ESCAPE = re.compile(r"\\(?:u00|/)")
_RANDOM_LOOKING = re.compile(r"\d|[a-z][A-Z].*[a-z][A-Z]")
_COOKIE_VALUE = re.compile(r"=\"?([^;\"]{12,})")


@cache
def _any_sign() -> re.Pattern[str]:
    """In a short text, such as an event, one search is quicker than one for each sign."""
    return re.compile("|".join([*shapes.SIGNS, *mentions.SIGNS, _NEEDLESS_ESCAPE.pattern]))


class Secrets:
    def __init__(
        self, environ: Mapping[str, str] | None = None, patterns: Iterable[str] = ()
    ) -> None:
        self.patterns = [compile_pattern(pattern) for pattern in patterns]
        # Each secret that has been removed from somewhere, and its kind.
        self._removed: dict[str, str] = {}
        self._spellings = Spellings()
        self._numbers: dict[str, int] = {}
        # Most URLs and headers come again and again. These hold until another secret is learnt.
        self._clean_urls: set[str] = set()
        self._scrubbed_headers: dict[tuple[str, str], tuple[str, str]] = {}
        # A stream's deltas, being a model's tokens, recur too. These end inside no secret.
        self._harmless_deltas: set[str] = set()
        # Of placeholders. Start it higher to leave alone those that a cassette already has.
        self.last_number = 0
        self.learn_variables(environ or {})

    @property
    def removed(self) -> Counter[str]:
        """How many distinct secrets of each kind were scrubbed."""
        return Counter(self._removed.values())

    @property
    def knowledge(self) -> int:
        """Grows with each secret that is learnt."""
        return len(self._spellings.meanings)

    def forget_removed(self) -> None:
        """Count from nothing again, still knowing every secret."""
        self._removed.clear()
        self._forget_results()

    def learn(self, value: str, kind: str) -> None:
        is_new = value not in self._spellings.meanings and "__scrubbed" not in value
        if is_new and rules.is_distinctive(value):
            self._spellings.add(value, kind)
            self._harmless_deltas.clear()
            self._forget_results()

    def learn_variables(self, environ: Mapping[str, str]) -> None:
        for name, value in environ.items():
            # AZURE_TOKEN_CREDENTIALS, for one, only names a kind of login.
            if name not in providers.CLOUD_SETTINGS:
                self._learn_variable(name, value)

    def learn_from(self, exchange: Exchange) -> None:
        """Learn ahead of scrubbing, since a secret may be used before it is shown to be one."""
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
        """Each secret in the text, with its placeholder."""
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
        """The length of the secret that starts here, if one does."""
        spans = self._spans(text[start:])
        return max((stop for begin, stop, _, _ in spans if begin == 0), default=None)

    def may_be_in(self, text: str, *, is_decoded: bool = False) -> bool:
        """A quick look at JSON or raw text. False means that `find` has nothing to find in it.

        A text that `is_decoded` is searched as it stands, so its escapes hide nothing.
        """
        if len(text) <= _LONGEST_SHORT_TEXT and not _any_sign().search(text):
            return bool(self.patterns) or self._spellings.any_in(text)
        self._learn_named(text)
        escapes_may_hide_one = not is_decoded and "\\" in text and _NEEDLESS_ESCAPE.search(text)
        return bool(self.patterns or escapes_may_hide_one or next(self._spans(text), None))

    def may_be_in_any(self, texts: list[str], *, is_decoded: bool = False) -> bool:
        """As if each were looked at by itself, though mostly in one search."""
        # After an ampersand, as at the start of a text, a form's field may begin.
        if "\0" not in (joined := "\n&".join(texts)):
            return self.may_be_in(joined, is_decoded=is_decoded)
        # A NUL makes only its own text binary. None is skipped, since each may name a credential.
        return sum(self.may_be_in(text, is_decoded=is_decoded) for text in texts) > 0

    def may_continue(self, text: str) -> bool:
        """Whether the text may end in the middle of a secret."""
        if text in self._harmless_deltas:
            return False
        may = self._may_continue(text)
        if not may and len(text) <= _LONGEST_DELTA and len(self._harmless_deltas) < _MOST_DELTAS:
            self._harmless_deltas.add(text)
        return may

    def _may_continue(self, text: str) -> bool:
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
        remembered, knowledge = self._scrubbed_headers, self.knowledge
        if len(remembered) + len(self._clean_urls) > _MOST_REMEMBERED:
            self._forget_results()
        new = [pair for pair in headers if pair not in remembered]
        scrubbed = self._scrub_headers(new) if new else []
        if self.knowledge != knowledge:
            return self._scrub_headers(headers)
        remembered.update(zip(new, scrubbed, strict=True))
        return [remembered[pair] for pair in headers]

    def scrub_url(self, url: str) -> str:
        if url in self._clean_urls:
            return url
        for value, is_sure in urls.credentials_of(url):
            self._note(value, "URL credential", learn=is_sure)
        if (scrubbed := self.scrub_text(urls.blank_url(url))) == url:
            self._clean_urls.add(url)
        return scrubbed

    def scrub_command(self, command: list[str]) -> list[str]:
        for before, argument in zip(["", *command], command, strict=False):
            name, *value = re.split(r"=|: ", argument, maxsplit=1)
            if value and " " not in name and rules.is_secret_under(name, value[0]):
                self.learn(value[0].removeprefix("Bearer "), "command argument")
            elif re.fullmatch(r"--[\w-]+", before) and rules.is_secret_under(before, argument):
                self.learn(argument, "command argument")
        return [self.scrub_text(argument) for argument in command]

    def _forget_results(self) -> None:
        self._clean_urls.clear()
        self._scrubbed_headers.clear()

    def _scrub_headers(self, headers: Headers) -> Headers:
        blanked = [(name, self._blank_header(name, value)) for name, value in headers]
        if not self.may_be_in("\n".join([value for _, value in blanked])):
            return blanked
        return [(name, self.scrub_text(value)) for name, value in blanked]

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
        for start, shape in shapes.starts_in(text):
            at = text.find(start)
            while at >= 0:
                if found := shape.pattern.match(text, at):
                    yield *found.span(), found[0], shape.kind
                at = text.find(start, found.end() if found else at + 1)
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
