"""Hooks LangChain's tools, which are also LangGraph's."""

import functools
from collections import deque
from typing import Any

from ..calls import Call
from ..imports import when_imported
from ..steering import steers_if_called
from .patching import as_injected, comes_from, hooked, is_a, is_injected, require, swap_during


def apply(base: Any) -> None:
    if not hasattr(base.BaseTool, "_filter_injected_args"):
        require(base.BaseTool.tool_call_schema.fget, "_is_injected_arg_type")
    for method, inner in (("run", "_run"), ("arun", "_arun")):
        swap_during(base.BaseTool, method, inner, functools.partial(_swaps, base, inner))
    when_imported("langgraph.store.base", _watch_store)
    when_imported("langgraph.prebuilt.tool_node", _patch_tool_node)


def _swaps(
    base: Any, inner: str, tool: Any, /, tool_input: Any, *_: Any, **options: Any
) -> dict[str, Any] | None:
    method = getattr(tool, inner)
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or method
    if comes_from(function, "langchain_mcp_adapters", "langchain.mcp"):
        return None
    given = tool_input if isinstance(tool_input, dict) else {"input": tool_input}
    arguments = _models_arguments(base, tool, given)
    state = []
    for value in [value for name, value in given.items() if name not in arguments]:
        state += [value.state, value.context] if is_a(value, "ToolRuntime") else [value]
    task = (options.get("config") or {}).get("configurable", {})
    # Any tool can reach this by `get_runtime()`.
    context = getattr(task.get("__pregel_runtime"), "context", None)
    state += [] if any(each is context for each in state) else [context]
    writes = _writes_of_task(task)
    earlier = len(writes)

    def fault(error: Exception) -> Exception:
        return as_injected(base.ToolException(str(error)) if tool.handle_tool_error else error)

    call = Call(
        "langchain",
        tool.name,
        arguments,
        call_id=options.get("tool_call_id"),
        returns=function,
        steers_after=lambda outcome: _why_it_steers(outcome, list(writes)[earlier:]),
        state=tuple(state),
        fault=fault,
    )
    if tool.response_format == "content_and_artifact":
        call.told = lambda result: result[0] if isinstance(result, tuple) and result else result
        call.from_told = lambda content: (content, None)
    return {inner: hooked(method, lambda *_, **__: call, is_async=inner == "_arun")}


def _models_arguments(base: Any, tool: Any, given: dict[str, Any]) -> Any:
    """Leave out the arguments that the framework injects."""
    if hasattr(tool, "_filter_injected_args"):
        return tool._filter_injected_args(given)
    if isinstance(tool.args_schema, dict):
        return given
    kinds = base.get_all_basemodel_annotations(tool.get_input_schema())
    return {key: it for key, it in given.items() if not base._is_injected_arg_type(kinds.get(key))}


def _writes_of_task(task: Any) -> Any:
    """Return where LangGraph collects the running node's writes, each a channel and a value."""
    writes = getattr(task.get("__pregel_send"), "__self__", None)
    return writes if isinstance(writes, deque | list) else ()


def _why_it_steers(outcome: Any, writes: list[Any]) -> str | None:
    if is_a(outcome, "GraphBubbleUp"):
        return "it interrupts its graph"
    if any(name != "__resume__" for name, _ in writes):
        return "it writes the graph's state"
    results = outcome if isinstance(outcome, list) else [outcome]
    is_command = any(is_a(each, "Command") and is_a(each, "ToolOutputMixin") for each in results)
    return "it returns a Command" if is_command else None


def _watch_store(store: Any) -> None:
    # Each kind of store makes one of these for each write and deletion.
    if hasattr(store, "PutOp"):
        steers_if_called(store.PutOp, "__new__", "it writes to the store")


def _patch_tool_node(module: Any) -> None:
    """Tell the model of an injected error that the agent does not handle, and do not end the run.

    This is outside middleware and `handle_tool_errors`, which get the exception first.
    """
    node = getattr(module, "ToolNode", None)
    run_one, arun_one = getattr(node, "_run_one", None), getattr(node, "_arun_one", None)
    if not (node and run_one and arun_one):
        return

    def message(self: Any, call: Any, error: Exception) -> Any:
        if not (is_injected(error) and getattr(self, "_handle_tool_errors", True)):
            raise error
        text = f"Error: {error}"
        return module.ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")

    @functools.wraps(run_one)
    def running(self: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return run_one(self, call, *args, **kwargs)
        except (RuntimeError, TimeoutError) as error:
            return message(self, call, error)

    @functools.wraps(arun_one)
    async def running_async(self: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return await arun_one(self, call, *args, **kwargs)
        except (RuntimeError, TimeoutError) as error:
            return message(self, call, error)

    node._run_one, node._arun_one = running, running_async
