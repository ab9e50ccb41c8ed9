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
    "tool",
    "use_cassette",
]

if TYPE_CHECKING:
    from playhead.client.errors import MismatchError, PlayheadError
    from playhead.client.records import ModelCall, ToolCall, Verdict
    from playhead.client.run import Run, load
    from playhead.client.tools import tool
    from playhead.client.use import use_cassette
    from playhead.project.loading import connect
else:
    _HOMES = {
        "MismatchError": "playhead.client.errors",
        "ModelCall": "playhead.client.records",
        "PlayheadError": "playhead.client.errors",
        "Run": "playhead.client.run",
        "ToolCall": "playhead.client.records",
        "Verdict": "playhead.client.records",
        "connect": "playhead.project.loading",
        "load": "playhead.client.run",
        "tool": "playhead.client.tools",
        "use_cassette": "playhead.client.use",
    }

    # With no `__dir__`: freezegun fetches all that a module lists, which would load them all.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module, util

        if name == "connect" and not util.find_spec("playhead.project"):
            return import_module("playhead.client.errors").connect
        return getattr(import_module(_HOMES[name]), name)
