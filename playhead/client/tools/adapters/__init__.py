"""Hooks the function tools of agent frameworks, with no change to the agent.

An adapter is a module here with a function `apply(module)`, which patches the framework's module.
The run is told of the hook only once that has worked.
"""

from ..announcements import announce
from ..imports import when_imported


class Adapter:
    def __init__(self, hook: str, module: str) -> None:
        """`hook` is the name that cassettes keep, and `module` is the adapter's, in this folder."""
        self._hook, self._module = hook, module

    def __call__(self, framework: object) -> None:
        from importlib import import_module

        try:
            import_module(f".{self._module}", __name__).apply(framework)
        except Exception as error:
            # The agent must go on as it would without Playhead. A replay stops before the tool.
            announce(self._hook, problem=str(error) or repr(error))
        else:
            announce(self._hook)


# By the framework's module that each one patches.
ADAPTERS: dict[str, Adapter] = {}

_installed: set[str] = set()


def install() -> None:
    for name in [each for each in ADAPTERS if each not in _installed]:
        _installed.add(name)
        when_imported(name, ADAPTERS[name])
