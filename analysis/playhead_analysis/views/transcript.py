"""A run as text for `git diff`: all that was said, once, and nothing that varies by itself."""

from collections.abc import Iterator

from playhead_analysis.diff.prompts import PromptReader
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
    """It has no name, numbers, timings or provider's ids, and folders go by their roles."""
    header = run.cassette.header
    blur = FuzzyKeys(header.surroundings, ())
    steps = steps_of(run, blur, Equivalence(run.cassette, header).canonical_recorded)
    return printable(blur.lightly("\n".join(_Transcript(run, steps).blocks())))


class _Transcript:
    def __init__(self, run: AnalysedRun, steps: list[Step]) -> None:
        self._run = run
        self._steps = steps
        self._author = PromptReader(run, steps)
        self._told: set[tuple[str, Json]] = set()
        self._told_tools: set[int] = set()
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
        if (settings := self._author.settings(call)) != self._settings:
            self._settings = settings
            yield "settings", settings
        for tool in call.prompt.tools:
            if id(tool) not in self._told_tools:
                self._told_tools.add(id(tool))
                if self._is_news(tool.name, jsonvalue.dump(definition(tool))):
                    yield f"offered {tool.name}", definition(tool)
        messages = call.prompt.messages
        parts = self._author.parts(messages[shared_length(self._messages, messages) :])
        self._messages = messages
        yield from (part for part in parts if self._is_news(*part))

    def _is_news(self, label: str, content: Json) -> bool:
        is_news = (label, content) not in self._told
        self._told.add((label, content))
        return is_news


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
