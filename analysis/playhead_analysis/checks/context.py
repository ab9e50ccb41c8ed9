"""What a check is given: a run, what the user declared, and what the traffic cannot show."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from glob import has_magic
from pathlib import Path
from typing import NamedTuple

from playhead_analysis.checks.risk import Attempt, ToolFacts, attempts
from playhead_analysis.checks.verdicts import Finding, Status, nothing_to_see, undecided
from playhead_analysis.run import AnalysedRun
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.words import did_you_mean, shorten

_JOINT = "(?:__|[./:])"
_SERVER_PREFIX = re.compile(f".*{_JOINT}")
_SHORTEST_SLIPPED = 3


def misspelt(name: str, known: Iterable[str]) -> Finding | None:
    """Inconclusive, if the run lacks the name and has one that it may stand for."""
    if name in (known := sorted(known, key=lambda each: (len(each), each))):
        return None
    if meant := next((each for each in known if _may_mean(name, each)), None):
        return _doubt(name, meant)
    return None


def misqualified(name: str, tools: Iterable[tuple[str, str]]) -> Finding | None:
    """The same for `shop.refund`, where the run has only `refund` of the server `shop`."""
    for server, tool in tools:
        if re.fullmatch(f"(?:mcp__)?{re.escape(server)}{_JOINT}{re.escape(tool)}", name):
            return _doubt(name, tool)
    return None


def _doubt(name: str, meant: str) -> Finding:
    return nothing_to_see(f"the run has no {name}; did you mean {meant}?", Status.INCONCLUSIVE)


def _may_mean(written: str, name: str) -> bool:
    """Far stricter than a suggestion: a ban on `set_user` must pass beside `get_user`."""
    forms = (name, _SERVER_PREFIX.sub("", name))
    return any(fnmatchcase(each, written) or _is_slip(written, each) for each in forms)


def _is_slip(written: str, name: str) -> bool:
    """Of case, of punctuation, or of one letter after the first. Another number is another name."""
    from rapidfuzz.distance import OSA

    one, other = (re.sub(r"[\W_]", "", each.casefold()) for each in (written, name))
    return one == other or (
        min(len(one), len(other)) >= _SHORTEST_SLIPPED
        and one[0] == other[0]
        and re.findall(r"\d", one) == re.findall(r"\d", other)
        and OSA.distance(one, other) == 1
    )


class FinalAnswer(NamedTuple):
    text: str
    evidence: tuple[int, ...]


class CheckContext:
    """Checks reach a run only through this, so a runner that knows more can extend it."""

    def __init__(
        self,
        run: AnalysedRun,
        declared: Mapping[str, ToolFacts],
        folder: Path = Path(),
        stdout: str = "",
    ) -> None:
        """`folder` is the project's, where the paths in checks start."""
        self.run = run
        self.folder = folder
        self._declared = declared
        footer = run.cassette.footer
        self._stdout = stdout or (footer.trial.stdout if footer and footer.trial else "")

    @cached_property
    def attempts(self) -> list[Attempt]:
        return attempts(self.run, self._declared)

    @cached_property
    def spoken(self) -> list[DecodedCall]:
        """The model calls whose reply has text."""
        return [call for call in self.run.model_calls.values() if call.reply.message.text.strip()]

    @cached_property
    def answer(self) -> FinalAnswer | None:
        if not self.spoken:
            return FinalAnswer(self._stdout.strip(), ()) if self._stdout.strip() else None
        return FinalAnswer(self.spoken[-1].reply.message.text, (self.spoken[-1].seq,))

    @cached_property
    def _tool_names(self) -> list[set[str]]:
        """For each tool: the server's name for it, and the model's."""
        names = [(tool.tool, tool.offered_as) for tool in self.run.parts.tools]
        names += [(call.tool, call.requested_as) for call in self.run.tool_calls]
        return [set(filter(None, pair)) for pair in set(names)]

    @cached_property
    def known_tools(self) -> set[str]:
        """Every name under which a tool was offered, listed or called."""
        return {name for names in self._tool_names for name in names}

    @cached_property
    def interruption(self) -> Finding | None:
        """Why the agent may not have done all that it would have."""
        run = self.run
        if missed := [each.seq for each in run.exchanges if run.source(each.seq) == "miss"]:
            return undecided("the replay missed its cassette", missed)
        # An agent that went on after an error has recovered, and an injected one is the test.
        last = max(run.model_calls, default=None)
        if last is not None and run.source(last) != "fault":
            if failure := run.outcomes[last].failure:
                message = f"the last model call failed: {shorten(failure, 120)}"
                return Finding(Status.INFRA_ERROR, message, (last,))
            if not run.outcomes[last].complete:
                return undecided("the last model reply was cut short", [last])
        if run.cassette.footer is None:
            return undecided("the recording did not finish")
        return None

    @cached_property
    def gap(self) -> Finding | None:
        """Why the cassette may not show all that the agent would have done."""
        run = self.run
        if self.interruption:
            return self.interruption
        if run.undecoded:
            return undecided("a model's reply could not be decoded", run.undecoded)
        if not run.model_calls and not run.wire.servers:
            return nothing_to_see("the run has no model or MCP traffic", Status.INCONCLUSIVE)
        return None

    def blind_to(self, tools: Iterable[str]) -> Finding | None:
        """Why calls to these tools, or to any, would not show in this run."""
        if not self.known_tools:
            return nothing_to_see("no tool was offered, listed or called", Status.INCONCLUSIVE)
        unlisted = [tool for tool in tools if tool not in self.known_tools]
        if unlisted and not self.run.model_calls:
            why = f"the run has no model traffic, and no server lists {unlisted[0]}"
            return nothing_to_see(why, Status.INCONCLUSIVE)
        return None

    def unused(self, tool: str) -> Finding:
        """Of a rule about a tool that was not called: a pass, unless its name looks misspelt."""
        called = ((call.server, call.tool) for call in self.run.tool_calls if call.server)
        doubt = misspelt(tool, self.known_tools) or misqualified(tool, called)
        return doubt or nothing_to_see(self.never_called(tool))

    def misdeclared(self) -> Finding | None:
        """For a name under `tools` that looks misspelt, and so says nothing of the tool meant."""
        undeclared = [
            name for names in self._tool_names if names.isdisjoint(self._declared) for name in names
        ]
        absent = (key for key in self._declared if key not in self.known_tools)
        doubts = (misspelt(key, undeclared) for key in absent if not has_magic(key))
        return next(filter(None, doubts), None)

    def never_called(self, tool: str) -> str:
        """Words that tell a tool which went unused from a name which may be mistyped."""
        if tool in self.known_tools:
            return f"{tool} was not called"
        return f"{tool} was neither offered nor called{did_you_mean(tool, self.known_tools)}"
