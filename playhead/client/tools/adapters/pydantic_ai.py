"""Hooks Pydantic AI's function tools. Its output tools and MCP toolsets take other paths."""

import dataclasses
import functools
from contextvars import ContextVar
from typing import Any

from .. import values
from ..announcements import run_url
from ..calls import Call
from ..steering import steers_if_called
from .patching import FRAMEWORKS_OWN, comes_from, hooked, is_a, require

# The methods of `RunContext` by which a tool changes the run.
_STEERING = (
    "cancel",
    "dequeue",
    "enqueue",
    "load_capability",
    "request_compaction",
    "set_enqueue_priority",
    "submit_output",
)
# The usage of the run whose tool is running. The default is never an argument.
_usage: ContextVar[Any] = ContextVar("playhead_usage", default=NotImplemented)


def apply(framework: Any) -> None:
    call_tool = framework.FunctionToolset.call_tool
    require(call_tool, "call_func")

    @functools.wraps(call_tool)
    async def hooking(self: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        if run_url():
            call_for = functools.partial(_call, framework, name, tool.call_func)
            function = hooked(tool.call_func, call_for, is_async=True)
            tool = dataclasses.replace(tool, call_func=function)
        token = _usage.set(ctx.usage)
        try:
            return await call_tool(self, name, tool_args, ctx, tool)
        finally:
            _usage.reset(token)

    framework.FunctionToolset.call_tool = hooking
    for name in _STEERING:
        steers_if_called(framework.RunContext, name, f"it calls the run's {name}")
    reason = "it adds another agent's usage to the run's"
    steers_if_called(
        framework.Agent, "iter", reason, lambda *_, **it: it.get("usage") is _usage.get()
    )


def _call(framework: Any, name: str, call_func: Any, arguments: Any, context: Any) -> Call:
    schema = getattr(call_func, "__self__", None)
    function = getattr(schema, "function", call_func)
    if (only := getattr(schema, "single_arg_name", None)) in arguments:
        # The model gives the fields of a tool's one object as the arguments themselves.
        fields = values.plain(arguments[only])
        arguments = fields if isinstance(fields, dict) else arguments
    is_own = comes_from(function, "pydantic_ai") and not comes_from(
        function, "pydantic_ai.common_tools", "pydantic_ai.ext"
    )
    takes_context = getattr(schema, "takes_ctx", True)
    return Call(
        "pydantic-ai",
        _models_name(context) or name,
        arguments,
        call_id=context.tool_call_id,
        returns=function,
        steers=FRAMEWORKS_OWN if is_own else None,
        steers_after=_why_it_steers,
        state=(context.deps, getattr(context, "metadata", None)) if takes_context else (),
        # Any other exception would end the run. Its own timeouts are reported so too.
        fault=lambda error: framework.ModelRetry(str(error)),
        told=lambda result: result.return_value if is_a(result, "ToolReturn") else result,
    )


def _models_name(context: Any) -> str | None:
    """Find the name that the model used, which a toolset may have prefixed or changed."""
    for message in reversed(context.messages):
        for part in message.parts:
            if part.part_kind == "tool-call" and part.tool_call_id == context.tool_call_id:
                return str(part.tool_name)
    return None


def _why_it_steers(outcome: Any) -> str | None:
    if is_a(outcome, "ApprovalRequired"):
        return "it asks for approval"
    return "it defers its call" if is_a(outcome, "CallDeferred") else None
