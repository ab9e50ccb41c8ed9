"""Record an AI agent's model and MCP traffic, replay it in CI, and query it in SQL."""

# Import nothing here: the stdio wrapper starts through this package, and must start at once.
# Type checkers take this name for true wherever it comes from, so `typing` need not load.
TYPE_CHECKING = False

__all__ = ["PlayheadError", "connect"]

if TYPE_CHECKING:
    from playhead.api import connect
    from playhead_core.errors import PlayheadError
else:
    _HOMES = {"PlayheadError": "playhead_core.errors", "connect": "playhead.api"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
