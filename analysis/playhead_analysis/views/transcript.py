"""Prints a run as stable text for `git diff`, with each message once."""

from collections.abc import Iterator

from playhead_analysis.diff.prompts import RequestReader
from playhead_analysis.diff.rules import FuzzyKeys
from playhead_analysis.diff.schemas import definition, listings
from playhead_analysis.diff.steps import Step, answer, step_state, steps_of
from playhead_analysis.render.cells import as_json
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.equivalence import Equivalence
from playhead_core.history_cache import shared_length
from playhead_core.jsonvalue import Json
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.protocols.dialects.neutral import Message
from playhead_core.words import printable

_INLINE_WIDTH = 80


def transcript(run: AnalysedRun) -> str:
    """Return a run's steps as text, without names, timings, provider ids or local folders."""
    header = run.cassette.header
    fuzzy = FuzzyKeys(header.surroundings, ())
    steps = steps_of(run, fuzzy, Equivalence(run.cassette, header).canonical_recorded)
    return printable(fuzzy.without_folders("\n".join(_Transcript(run, steps).blocks())))


class _Transcript:
    def __init__(self, run: AnalysedRun, steps: list[Step]) -> None:
        self._run = run
        self._steps = steps
        self._reader = RequestReader(run, steps)
        self._reported: set[tuple[str, Json]] = set()
        self._reported_tools: set[int] = set()
        self._settings: Json = None
        self._messages: list[Message] = []

    def blocks(self) -> Iterator[str]:
        for server, (_, tools) in sorted(listings(self._run).items()):
            offers = [(f"lists {name}", tools[name]) for name in sorted(tools)]
            yield _block(f"server {server}", offers)
        for step in self._steps:
            state, why = step_state(self._run, step)
            answered = [(state, why or "")] if state != "ok" else answer(step.subject).items()
            said = [(label, value) for label, value in answered if value or label == state]
            yield _block(step.title, [*self._sent(step), *said])
        if (footer := self._run.cassette.footer) is None:
            yield "cut off\n"
        elif footer.exit_code is not None:
            yield f"exit {footer.exit_code}\n"

    def _sent(self, step: Step) -> Iterator[tuple[str, Json]]:
        if not isinstance(call := step.subject, DecodedCall):
            yield "arguments", step.arguments
            return
        if (settings := self._reader.settings(call)) != self._settings:
            self._settings = settings
            yield "settings", settings
        for tool in call.prompt.tools:
            if id(tool) not in self._reported_tools:
                self._reported_tools.add(id(tool))
                if self._is_new(tool.name, jsonvalue.dump(definition(tool))):
                    yield f"offered {tool.name}", definition(tool)
        messages = call.prompt.messages
        parts = self._reader.parts(messages[shared_length(self._messages, messages) :])
        self._messages = messages
        yield from (part for part in parts if self._is_new(*part))

    def _is_new(self, label: str, content: Json) -> bool:
        is_new = (label, content) not in self._reported
        self._reported.add((label, content))
        return is_new


def _block(title: str, fields: list[tuple[str, Json]]) -> str:
    lines = [title]
    for label, value in fields:
        text = value if isinstance(value, str) else _as_sorted_json(value)
        if "\n" in text:
            lines += [f"  {label}:", *(line and f"    {line}" for line in text.split("\n"))]
        else:
            lines.append(f"  {label}: {text}".removesuffix(": "))
    return "\n".join(lines) + "\n"


def _as_sorted_json(value: Json) -> str:
    value = jsonvalue.parse(jsonvalue.dump(value, sort_keys=True))
    return text if len(text := as_json(value)) <= _INLINE_WIDTH else as_json(value, indent=2)
