"""Reads the rules of noise, built in and the user's own, and picks those for a call."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from playhead_core.equivalence.results import commands
from playhead_core.equivalence.results.calls import Invocation
from playhead_core.errors import PlayheadError, compile_pattern
from playhead_core.jsonvalue import JsonObject
from playhead_core.protocols.dialects.neutral import Message

TABLE = Path(__file__).with_name("noise.toml")

# The head of `noise.toml` explains these, and each key of a rule.
type RuleKind = Literal[
    "varies", "optional", "order", "id", "commit", "pid", "port", "date", "file", "error", "message"
]
_SHORTHAND = re.compile(r"(?<!\\N)\{([a-z][a-z-]*)\}")
# All but what the tool says about itself.
_WHOLE_FILE = r"^(?!\"?{elapsed-field}).*\n"
_PATH_ALONE = r"(?=[\w./-]+(?::|-\d+-|$))"
# How a path begins: with a folder, or as a file's name.
_ANY_PATH = r"(?>[^\s:/\"']*(?=/)|[^\s:/\"']{0,200}?(?=\.\w)|[A-Z]\w*file|[A-Z]{6,})"


class NoiseRule(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """A rule as it is written."""

    what: str = ""
    kind: RuleKind = "varies"
    text: str | tuple[str, ...] = ()
    within: str | None = None
    tool: str | None = None
    arguments: str | None = None
    command: str | None = None
    unless: str | None = None
    only: Literal["random", "dated-now", "beside-own-files"] | None = None
    after: str | None = None
    off: bool = False

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text


class _File(Struct):
    shorthand: dict[str, str]
    noise: dict[str, NoiseRule]


class ActiveRule(NamedTuple):
    """A rule that applies to one call, with its patterns compiled for that call."""

    name: str
    rule: NoiseRule
    patterns: Sequence[re.Pattern[str]]
    within: re.Pattern[str] | None

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        passages = [each.span() for each in self.within.finditer(text)] if self.within else None
        for start, stop in [(0, len(text))] if passages is None else passages:
            for pattern in self.patterns:
                yield from pattern.finditer(text, start, stop)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield where the rule applies: at each group of a match, or at all of one with none."""
        for found in self.matches(text):
            groups = range(1, found.re.groups + 1) or [0]
            yield from (found.span(group) for group in groups if found.start(group) >= 0)


@cache
def _built_in() -> _File:
    return msgspec.toml.decode(TABLE.read_bytes(), type=_File)


def users_rules(settings: Mapping[str, JsonObject]) -> dict[str, NoiseRule]:
    rules = {}
    for name, table in settings.items():
        try:
            rule = rules[name] = msgspec.convert(table, NoiseRule)
            for pattern in (*rule.texts, rule.within, rule.tool, rule.arguments, rule.command):
                _compiled(pattern or "")
            _compiled(rule.unless or ""), _compiled(rule.after or "")
            if rule.off and name not in _built_in().noise:
                raise PlayheadError("there is no such rule to turn off")
            if not (rule.off or rule.texts or rule.kind in ("date", "file")):
                raise PlayheadError("a rule needs `text`, the pattern of what it applies to")
            if rule.kind == "order" and not (rule.tool or rule.command or rule.within):
                raise PlayheadError("a rule of order needs `tool`, `command` or `within`")
        except (msgspec.ValidationError, PlayheadError) as error:
            raise PlayheadError(f"the setting noise.{name}: {error}") from None
    return rules


class NoiseTable:
    """All the rules of a run. They are read and compiled only once a result differs."""

    def __init__(self, settings: Mapping[str, JsonObject], *, exact: bool) -> None:
        self._settings = settings
        self._exact = exact

    @cached_property
    def _rules(self) -> dict[str, NoiseRule]:
        rules = _built_in().noise | users_rules(self._settings)
        # These two allow nothing: they only let a miss say more.
        kept = ("error", "message") if self._exact else None
        return {
            name: rule
            for name, rule in rules.items()
            if not rule.off and (kept is None or rule.kind in kept)
        }

    def of_kinds(self, *kinds: RuleKind) -> "NoiseTable":
        table = NoiseTable(self._settings, exact=self._exact)
        table._rules = {name: rule for name, rule in self._rules.items() if rule.kind in kinds}
        return table

    def for_call(self, call: Invocation, rebound: Callable[[str], str]) -> list[ActiveRule]:
        """Return the rules for this call's result. `rebound` puts a recorded path in live terms."""
        pipelines = commands.pipelines(call.command) if call.command else []
        as_text = [*map(commands.as_text, pipelines)] if call.command else [""]
        active = []
        for name, rule in self._rules.items():
            if rule.kind == "message" or not (call.really_runs or rule.kind == "error"):
                continue
            fitting = [_finds(rule.command, each) for each in as_text]
            is_whole_file = rule.kind == "file" and not rule.texts
            if (
                (rule.tool and not _compiled(rule.tool).fullmatch(call.tool))
                or not _finds(rule.arguments, call.arguments)
                or (rule.command and not (any(fitting) and (all(fitting) or not is_whole_file)))
                or (rule.unless and any(_finds(rule.unless, each) for each in as_text))
            ):
                continue
            listings = [each for each, fits in zip(pipelines, fitting, strict=False) if fits]
            texts = [_WHOLE_FILE] if is_whole_file else rule.texts
            if any("{root}" in text for text in texts):
                is_alone = len(listings) == len(pipelines)
                root = _root_pattern(listings if rule.command else [], rebound, is_alone=is_alone)
                texts = [text.replace("{root}", root) for text in texts]
            within = _compiled(rule.within) if rule.within else None
            active.append(ActiveRule(name, rule, [*map(_compiled, texts)], within))
        return active

    def may_be_result(self, text: str) -> bool:
        """Tell whether a user message with this text could be a result, whatever came before."""
        return any(self._message_rules(text))

    def call_in_text(self, asking: Message, answer: Message) -> Invocation | None:
        """Return the call that a user message answers, for agents that call tools in plain text."""
        if (asking.role, answer.role) == ("assistant", "user"):
            for name, rule in self._message_rules(answer.text):
                if found := _compiled(rule.after or "").search(asking.text):
                    command = next(filter(None, found.groups()), None)
                    return Invocation(rule.tool or name, command=command)
        return None

    def _message_rules(self, text: str) -> Iterator[tuple[str, NoiseRule]]:
        for name, rule in self._for_messages:
            if any(_finds(each, text) for each in rule.texts):
                yield name, rule

    @cached_property
    def _for_messages(self) -> list[tuple[str, NoiseRule]]:
        return [(name, rule) for name, rule in self._rules.items() if rule.kind == "message"]


def _finds(pattern: str | None, text: str) -> bool:
    return pattern is None or _compiled(pattern).search(text) is not None


@lru_cache(maxsize=2048)
def _compiled(pattern: str) -> re.Pattern[str]:
    return compile_pattern("(?m)" + _expanded(pattern))


def _expanded(pattern: str) -> str:
    shorthand = _built_in().shorthand

    def expanded(found: re.Match[str]) -> str:
        return f"(?:{_expanded(shorthand[found[1]])})" if found[1] in shorthand else found[0]

    return _SHORTHAND.sub(expanded, pattern)


def _root_pattern(
    listings: Sequence[commands.ShellPipeline], rebound: Callable[[str], str], *, is_alone: bool
) -> str:
    """Return a pattern for how the paths that these pipelines print begin."""
    roots = []
    for paths in [*map(commands.searched_paths, listings)] or [[]]:
        if not paths:
            # Beside another command's output, a line of code could pass for a path.
            roots.append(_ANY_PATH if is_alone else _PATH_ALONE + _ANY_PATH)
        for path in dict.fromkeys([*paths, *map(rebound, paths)]):
            literal = re.escape(path.rstrip("/"))
            # The shell has expanded these.
            literal = re.sub(
                r"\A(?:\\~|\\\$\\\(.*?\\\)|\\\$(?:\\\{)?\w+(?:\\\})?)", "/[^:\n]*?", literal
            )
            roots.append(re.sub(r"(?:\\[*?])+", "[^:\n]*?", literal))
    return f"(?:{'|'.join(roots)})"
