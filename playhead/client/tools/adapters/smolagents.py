"""Hooks the tools of smolagents, whether the model calls them or its code does."""

from typing import Any

from ..calls import Call
from .patching import comes_from, hooked, named, swap_during


def apply(tools: Any) -> None:
    swap_during(tools.Tool, "__call__", "forward", _swaps)


def _swaps(tool: Any, /, *_: Any, **__: Any) -> dict[str, Any] | None:
    if comes_from(type(tool), "mcpadapt"):
        return None

    def call_for(*args: Any, **kwargs: Any) -> Call:
        arguments = named(tool.inputs, args, kwargs)
        steers = "it ends the run" if tool.name == "final_answer" else None
        return Call("smolagents", tool.name, arguments, returns=tool.forward, steers=steers)

    # `setup` opens connections and loads models, so it runs only if the tool does.
    def forward(*args: Any, **kwargs: Any) -> Any:
        if not tool.is_initialized:
            tool.setup()
        return tool.forward(*args, **kwargs)

    return {"is_initialized": True, "forward": hooked(forward, call_for)}
