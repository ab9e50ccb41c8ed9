"""Hooks the OpenAI Agents SDK's `FunctionTool`s, as an agent lists them for a turn.

`function_tool` wraps a function twice: the inner layer parses arguments, and the outer one turns
exceptions into text. The hook goes between these. A hand-built tool has neither, and nor
have custom and shell tools. A patch or computer tool is not hooked: the agent looks at its effects.
"""

import functools
import inspect
import json
from contextlib import suppress
from types import MethodType
from typing import Any

from .. import values
from ..announcements import run_url
from ..calls import Call
from .patching import FRAMEWORKS_OWN, as_injected, comes_from, hooked, is_a, is_injected

_HOOKED = "_playhead_hooked"


def apply(agents: Any) -> None:
    def probe() -> None:
        """Show where this version keeps a tool's inner layer."""

    place = _inner_layer(agents.function_tool(probe).on_invoke_tool)
    if not (place and {"the_func", "schema"} <= _closure(getattr(*place)).keys()):
        raise TypeError("function_tool builds its tools in another way")
    realtime = getattr(getattr(agents, "realtime", None), "RealtimeAgent", agents.Agent)
    for kind in {agents.AgentBase, agents.Agent, realtime}:
        if "get_all_tools" in vars(kind):
            _patch_listing(kind, agents.FunctionTool)
    if not hasattr(agents.Agent.get_all_tools, _HOOKED):
        raise TypeError("an agent lists its tools in another way")


def _patch_listing(kind: Any, function_tool: type) -> None:
    get_all_tools = kind.get_all_tools

    @functools.wraps(get_all_tools)
    async def hooking(*args: Any, **kwargs: Any) -> Any:
        tools = await get_all_tools(*args, **kwargs)
        for tool in tools if run_url() else ():
            if isinstance(tool, function_tool):
                _hook(tool)
            elif is_a(tool, "CustomTool"):
                _hook_handler(tool, "on_invoke_tool", _custom_call)
            elif is_a(tool, "ShellTool", "LocalShellTool"):
                _hook_handler(tool, "executor", _shell_call)
        return tools

    setattr(hooking, _HOOKED, True)
    kind.get_all_tools = hooking


def _closure(function: Any) -> dict[str, Any]:
    names = getattr(getattr(function, "__code__", None), "co_freevars", ())
    return dict(zip(names, getattr(function, "__closure__", None) or (), strict=True))


def _inner_layer(invoker: Any) -> tuple[Any, str] | None:
    """Return the object and attribute that hold it. Older versions keep it in a closure."""
    if hasattr(invoker, "_invoke_tool_impl"):
        return invoker, "_invoke_tool_impl"
    cell = _closure(invoker).get("_on_invoke_tool_impl")
    return None if cell is None else (cell, "cell_contents")


def _hook(tool: Any) -> None:
    place, name = _inner_layer(tool.on_invoke_tool), tool.name
    invoke = getattr(*place) if place else tool.on_invoke_tool
    if hasattr(invoke, _HOOKED) or comes_from(invoke, "agents.mcp"):
        return
    is_own_method = getattr(invoke, "__self__", None) is tool
    if place:
        setattr(*place, _with_hook(invoke, name, is_handled=True))
    elif is_own_method:
        # It stays a method, which a copy of the tool binds to itself.
        tool.on_invoke_tool = MethodType(_with_hook(invoke.__func__, name), tool)
    else:
        tool.on_invoke_tool = _with_hook(invoke, name)


def _with_hook(invoke: Any, name: str, *, is_handled: bool = False) -> Any:
    cells = _closure(invoke) if is_handled else {}
    function = cells["the_func"].cell_contents if "the_func" in cells else invoke
    takes_context = "the_func" not in cells or cells["schema"].cell_contents.takes_context
    # A callable object is given to the SDK, which calls it through a function of its own.
    is_sdks = comes_from(function, "agents") and not comes_from(function, "agents.tool")
    is_agent = comes_from(function, "agents.agent")

    def call_for(*args: Any, **kwargs: Any) -> Call:
        context, text = [*args, *kwargs.values()][-2:]
        return Call(
            "openai-agents",
            getattr(context, "tool_name", name),
            _arguments(text),
            call_id=getattr(context, "tool_call_id", None),
            returns=function,
            steers="it runs another agent" if is_agent else FRAMEWORKS_OWN if is_sdks else None,
            state=(getattr(context, "context", None),) if takes_context else (),
            fault=as_injected,
        )

    through_run = hooked(invoke, call_for, is_async=True)

    @functools.wraps(invoke)
    async def invoking(*args: Any, **kwargs: Any) -> Any:
        try:
            return await through_run(*args, **kwargs)
        except Exception as error:
            if is_handled or not is_injected(error):
                raise
            # A hand-built tool tells the model of a failure by returning its text.
            return str(error)

    setattr(invoking, _HOOKED, True)
    return invoking


def _hook_handler(tool: Any, attribute: str, describe: Any) -> None:
    """Hook the function that the agent gave a tool. The SDK awaits it if it must."""
    handler = getattr(tool, attribute)
    if handler is None or hasattr(handler, _HOOKED):
        return

    async def finished(*args: Any) -> Any:
        result = handler(*args)
        return await result if inspect.isawaitable(result) else result

    def call_for(*args: Any) -> Call:
        arguments, call_id, context = describe(*args)
        return Call(
            "openai-agents", tool.name, arguments, call_id, handler, state=(context.context,)
        )

    through_run = hooked(finished, call_for, is_async=True)
    setattr(through_run, _HOOKED, True)
    setattr(tool, attribute, through_run)


def _custom_call(context: Any, text: str) -> tuple[Any, str, Any]:
    return {"input": text}, context.tool_call_id, context


def _shell_call(request: Any) -> tuple[Any, str, Any]:
    action = values.plain(request.data.action)
    arguments = {name: value for name, value in action.items() if value is not None}
    return arguments, request.data.call_id, request.ctx_wrapper


def _arguments(text: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        if isinstance(parsed := json.loads(text or "{}"), dict):
            return parsed
    return {"input": text}
