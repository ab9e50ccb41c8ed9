"""Hooks the function tools of agent frameworks, with no change to the agent.

An adapter is a module here with a function `apply(module)`, which patches the framework's module,
and raises if the patch does not fit. The run is told of the hook only once that has worked.

In a test process the agent's tools exist before the patch does, so an adapter patches only what the
framework looks up as it runs. It hooks a tool inside the framework's own handling of arguments,
errors and timeouts, so that a replay goes through these too.
"""

from ..announcements import announce
from ..imports import when_imported


class Adapter:
    def __init__(self, hook: str, package: str, series: tuple[str, ...], module: str = "") -> None:
        """`hook` is the name that cassettes keep, and by default that of the adapter's `module`."""
        self.hook, self.package, self.series = hook, package, series
        self._module = module or hook.replace("-", "_")

    def __call__(self, framework: object) -> None:
        from importlib import import_module, metadata

        try:
            version = metadata.version(self.package)
        except metadata.PackageNotFoundError:
            # It is the agent's own module, as `agents` often is.
            return
        if not version.startswith(tuple(f"{each}." for each in self.series)):
            known = " and ".join(f"{each}.x" for each in self.series)
            announce(self.hook, problem=f"Playhead knows {self.package} {known}, not {version}")
            return
        try:
            import_module(f".{self._module}", __name__).apply(framework)
        except Exception as error:
            # The agent must go on as it would without Playhead. A replay stops before the tool.
            announce(self.hook, problem=f"its patch does not fit {self.package} {version}: {error}")
        else:
            announce(self.hook)


# By the framework's module that each one patches.
ADAPTERS = {
    "agents": Adapter("openai-agents", "openai-agents", ("0",)),
    "pydantic_ai": Adapter("pydantic-ai", "pydantic-ai-slim", ("1", "2")),
    "langchain_core.tools.base": Adapter("langchain", "langchain-core", ("0.3", "1")),
    "crewai.tools.base_tool": Adapter("crewai", "crewai", ("1",)),
    "smolagents.tools": Adapter("smolagents", "smolagents", ("1",)),
    "minisweagent.environments.local": Adapter("shell", "mini-swe-agent", ("2",), "mini_swe_agent"),
}

_installed: set[str] = set()


def install() -> None:
    for name in [each for each in ADAPTERS if each not in _installed]:
        _installed.add(name)
        when_imported(name, ADAPTERS[name])
