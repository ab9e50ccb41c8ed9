"""Record an AI agent's model and MCP traffic, replay it in CI, and query it in SQL.

PYTEST_DONT_REWRITE
"""

# Import nothing here: the stdio wrapper starts through this package, and must start at once.
# Type checkers take this name for true wherever it comes from, so `typing` need not load.
TYPE_CHECKING = False

__all__ = [
    "MismatchError",
    "ModelCall",
    "PlayheadError",
    "Run",
    "ToolCall",
    "Verdict",
    "connect",
    "load",
    "use_cassette",
]

if TYPE_CHECKING:
    from playhead.inprocess.errors import MismatchError
    from playhead.inprocess.run import ModelCall, Run, load
    from playhead.inprocess.use import use_cassette
    from playhead.project.loading import connect
    from playhead_analysis.calls.tool_calls import ToolCall
    from playhead_analysis.checks.verdicts import Verdict
    from playhead_core.errors import PlayheadError
else:
    _HOMES = {
        "MismatchError": "playhead.inprocess.errors",
        "ModelCall": "playhead.inprocess.run",
        "PlayheadError": "playhead_core.errors",
        "Run": "playhead.inprocess.run",
        "ToolCall": "playhead_analysis.calls.tool_calls",
        "Verdict": "playhead_analysis.checks.verdicts",
        "connect": "playhead.project.loading",
        "load": "playhead.inprocess.run",
        "use_cassette": "playhead.inprocess.use",
    }

    # With no `__dir__`: freezegun fetches all that a module lists, which would load the engine.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_HOMES[name]), name)
