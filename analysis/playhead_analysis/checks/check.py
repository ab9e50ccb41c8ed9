"""What all kinds of check share."""

from abc import abstractmethod
from collections.abc import Iterable

from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.verdicts import Finding
from playhead_core.config import ConfigModel, Text


class Check(ConfigModel):
    kind: str
    name: Text | None = None
    """What reports call it."""
    required: bool = True
    """If false, its verdict is shown and does not change the exit code."""

    @abstractmethod
    def decide(self, context: CheckContext) -> Finding:
        """As if the cassette held all that happened."""

    def subject(self) -> str | None:
        """What tells it from others of its kind, where it has no name."""
        return None

    def blind_spot(self, context: CheckContext) -> Finding | None:
        return context.gap

    def judge(self, context: CheckContext) -> Finding:
        finding = self.decide(context)
        return finding if finding.final else self.blind_spot(context) or finding


class ToolCheck(Check):
    """Decided from tool calls, so it needs a run in which they would show."""

    def named_tools(self) -> Iterable[str]:
        return ()

    def subject(self) -> str | None:
        return ", ".join(self.named_tools())

    def blind_spot(self, context: CheckContext) -> Finding | None:
        return context.gap or context.blind_to(self.named_tools())
