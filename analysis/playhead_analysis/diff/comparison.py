"""What changed between two runs, step by step."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from playhead_analysis.diff.alignment import align, moved
from playhead_analysis.diff.changes import Action, Change, Kind, StepDiff
from playhead_analysis.diff.prompts import PromptComparison
from playhead_analysis.diff.steps import Step, body_value, steps_of
from playhead_analysis.diff.values import differences, sameness, structured
from playhead_analysis.run import Run
from playhead_analysis.tool_calls import ToolCall
from playhead_core import mcp
from playhead_core.dialects import ModelCall
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import Json, check_depth, dig


class _Standing(Struct):
    """How a step went. Only a change of its state counts among `errors`, not one of wording."""

    state: str = "ok"
    why: str | None = None

    def __str__(self) -> str:
        if self.why and self.why.startswith(self.state):
            return self.why
        return f"{self.state}: {self.why}" if self.why else self.state


def compare(baseline: Run, candidate: Run) -> list[StepDiff]:
    return [step for step in _Comparison(baseline, candidate).steps() if step.changes]


class _Comparison:
    def __init__(self, baseline: Run, candidate: Run) -> None:
        self._baseline, self._candidate = baseline, candidate
        self._same = sameness(baseline, candidate)
        self._prompts = PromptComparison(baseline, candidate, self._same)
        self._in_step = True

    def steps(self) -> Iterator[StepDiff]:
        baseline, candidate = self._baseline, self._candidate
        # A listing that only one run asked for says nothing about the server.
        for server, tools in baseline.wire.listed.items():
            if (now := candidate.wire.listed.get(server)) is not None:
                yield StepDiff(f"server {server}", None, None, [*self._prompts.tools(tools, now)])
        pairs = align(steps_of(baseline), steps_of(candidate))
        out_of_order = moved(pairs, baseline, candidate)
        for old, new in pairs:
            if old and new:
                changes = [Change("tools", "moved")] if new in out_of_order else []
                yield StepDiff(new.title, old.seq, new.seq, [*changes, *self._paired(old, new)])
            elif new:
                yield StepDiff(new.title, None, new.seq, [*_lone("added", candidate, new)])
            elif old:
                yield StepDiff(old.title, old.seq, None, [*_lone("removed", baseline, old)])
            self._in_step &= bool(old and new) and new not in out_of_order
        yield StepDiff("agent", None, None, [*self._endings()])

    def _paired(self, old: Step, new: Step) -> Iterator[Change]:
        before, after = old.subject, new.subject
        if isinstance(before, ModelCall) and isinstance(after, ModelCall):
            yield from self._prompts.prompts(before.prompt, after.prompt)
            if self._in_step:
                yield from self._prompts.history(before.prompt, after.prompt)
        elif isinstance(before, ToolCall) and isinstance(after, ToolCall):
            if before.server and after.server:
                yield from self._differences("tools", "server", before.server, after.server)
            yield from self._differences("arguments", "", old.arguments, new.arguments)
        else:
            kind: Kind = "arguments" if _kind(new) == "tools" else "prompts"
            yield from self._differences(kind, "", old.arguments, new.arguments)
        was, now = _standing(self._baseline, old), _standing(self._candidate, new)
        if was.state != now.state:
            yield Change("errors", "changed", "outcome", str(was), str(now))
        elif was.why or now.why:
            yield from self._differences("results", "error", was.why, now.why)
        else:
            kind = "text" if isinstance(after, ModelCall) else "results"
            yield from self._differences(kind, "", _answer(before), _answer(after))

    def _endings(self) -> Iterable[Change]:
        before, after = self._baseline.cassette.closing, self._candidate.cassette.closing
        if before and after:
            known = None not in (before.exit_code, after.exit_code)
            codes = (before.exit_code, after.exit_code) if known else (None, None)
            return self._differences("errors", "exit_code", *codes)
        states = ("finished" if closing else "cut off" for closing in (before, after))
        return self._differences("errors", "recording", *states)

    def _differences(self, kind: Kind, root: str, before: Json, after: Json) -> Iterator[Change]:
        return differences(kind, root, before, after, self._same)


def _lone(action: Action, run: Run, step: Step) -> Iterator[Change]:
    """The changes that a step makes by being in only one of the runs."""

    def change(kind: Kind, where: str, value: Json) -> Change:
        sides = (None, value) if action == "added" else (value, None)
        return Change(kind, action, where, *sides)

    subject = step.subject
    said = subject.reply.message.text or None if isinstance(subject, ModelCall) else step.arguments
    yield change(_kind(step), "", said)
    if (standing := _standing(run, step)).state not in ("ok", "unanswered"):
        yield change("errors", "outcome", str(standing))


def _kind(step: Step) -> Kind:
    subject = step.subject
    to_a_model = isinstance(subject, Exchange) and subject.channel == "model"
    return "prompts" if to_a_model or isinstance(subject, ModelCall) else "tools"


def _standing(run: Run, step: Step) -> _Standing:
    if isinstance(call := step.subject, ToolCall):
        if call.mcp_seq is not None and run.source(call.mcp_seq) == "miss":
            return _Standing("miss", call.result)
        return _Standing(call.outcome, call.result if call.outcome == "error" else None)
    outcome, status = run.outcomes[step.seq], run.exchanges[step.seq].status or 0
    if run.source(step.seq) == "miss":
        return _Standing("miss", (outcome.failure or "").removeprefix(f"HTTP {status}: "))
    if outcome.failure:
        return _Standing(f"HTTP {status}" if status >= 400 else "error", outcome.failure)
    return _Standing("ok" if outcome.complete else "incomplete")


def _answer(subject: ModelCall | ToolCall | Exchange) -> Json:
    if isinstance(subject, ModelCall):
        reply = subject.reply
        return {"answer": reply.message.text, "finish_reason": reply.finish_reason}
    if isinstance(subject, ToolCall):
        return {"result": structured(subject.result)}
    if subject.channel == "mcp":
        result = dig([response for _, response in mcp.calls(subject)], 0, "result")
        check_depth(result)
        return {"result": result}
    return {"status": subject.status, "reply": structured(body_value(subject.reply))}
