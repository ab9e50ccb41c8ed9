"""Hooks CrewAI's tools: `BaseTool` for native tool calls, and `CrewStructuredTool` for ReAct."""

import asyncio
import functools
import inspect
from typing import Any

from ..calls import Call
from .patching import FRAMEWORKS_OWN, comes_from, hooked, named, swap_during

_MCP_TOOLS = (
    "crewai.tools.mcp_native_tool",
    "crewai.tools.mcp_tool_wrapper",
    "crewai_tools.adapters.mcp_adapter",
    "mcpadapt",
)


def apply(base: Any) -> None:
    # Early versions give the model a tool's name as it is.
    models_name = getattr(base, "sanitize_tool_name", str)
    # Each method that runs a tool, and the attribute that it calls to do so.
    for owner, method, inner in (
        (base.BaseTool, "run", "_run"),
        (base.BaseTool, "arun", "_arun"),
        (base.Tool, "run", "func"),
        (base.Tool, "arun", "_arun"),
        (base.CrewStructuredTool, "invoke", "func"),
        (base.CrewStructuredTool, "ainvoke", "func"),
    ):
        # Early versions have no `arun`, and their `Tool` inherits `run`.
        if method in vars(owner) or not (method == "arun" or owner is base.Tool):
            swap_during(owner, method, inner, functools.partial(_swaps, models_name, method, inner))


def _swaps(
    models_name: Any, method: str, inner: str, tool: Any, /, *_: Any, **__: Any
) -> dict[str, Any] | None:
    original = getattr(tool, "_original_tool", None) or tool
    kind, work = type(original), getattr(tool, inner)
    if comes_from(kind, *_MCP_TOOLS):
        return None
    is_own = comes_from(kind, "crewai") and not hasattr(original, "func")

    def call_for(*args: Any, **kwargs: Any) -> Call:
        return Call(
            "crewai",
            models_name(tool.name),
            named(getattr(tool.args_schema, "model_fields", ()), args, kwargs),
            returns=getattr(original, "func", work),
            steers=FRAMEWORKS_OWN if is_own else None,
        )

    def to_the_end(*args: Any, **kwargs: Any) -> Any:
        result = work(*args, **kwargs)
        return asyncio.run(result) if asyncio.iscoroutine(result) else result

    if method in ("run", "invoke"):
        return {inner: hooked(to_the_end, call_for)}
    is_async = method == "arun" or inspect.iscoroutinefunction(work)
    return {inner: hooked(work, call_for, is_async=is_async)}
