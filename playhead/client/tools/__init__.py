"""Hands calls of the agent's own tools to the run, which records or replays them.

A *hook* stands in front of a tool: the `decorator`, or one of the frameworks' `adapters`. It makes
a `calls.Call` of each use, which goes over the `connection` to the run. `values` turns results and
exceptions into data and back, `inner_calls` tracks the running call, `marks` names it on HTTP
requests, and `steering` sees whether a tool writes its framework's state.

A run's `sitecustomize` loads this package by its path, under another name, into a Python that may
have nothing installed. So it uses only relative imports, and loads little until it is needed.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .decorator import tool as tool
else:

    def __getattr__(name: str) -> object:
        if name != "tool":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .decorator import tool

        return tool


def start() -> None:
    """Put the hooks in place for the run that the variables now name, if it records tools."""
    from . import adapters, announcements

    if announcements.run_url():
        announcements.remember_run()
        announcements.send()
        adapters.install()


# An agent that imports this package by its name must share the state of the one loaded by path.
sys.modules[__name__] = sys.modules.get("_playhead_tools", sys.modules[__name__])
