"""Finds the agent's own tools that a run did not record, and that a replay therefore runs."""

from msgspec.structs import replace

from playhead.engine.result import Summary
from playhead_core.cassette import Cassette
from playhead_core.diagnostics import ChangeSetting, Diagnostic, Line
from playhead_core.exchange import Exchange
from playhead_core.protocols import own_tools
from playhead_core.protocols.dialects import read_reply, recognise
from playhead_core.protocols.dialects.decoding import may_ask_for_tool
from playhead_core.words import listing, printable
from playhead_recorder.hooks import Hooks


def unrecorded_tools(cassette: Cassette, total: int, hooks: Hooks, summary: Summary) -> Diagnostic:
    """Name these tools in the summary, and return the warning that says what to do.

    `cassette` may be only the start of a run that has `total` exchanges.
    """
    unseen = [
        name for name in tools_without_exchanges(cassette, total) if name not in hooks.left_to_run
    ]
    summary.left_to_run = [*hooks.left_to_run, *unseen]
    lines: list[Line] = []
    if not hooks.is_on and unseen:
        lines += really_run(unseen, has_replayed=summary.mode == "replay")
    elif hooks.is_on:
        left = hooks.left_to_run | dict.fromkeys(unseen, "no hook took its calls")
        if named := [printable(f"{name} ({why})") for name, why in left.items()]:
            lines.append(f"Left to run, in a replay too: {', '.join(named)}")
        for name in [each for each in hooks.lost_writes if each not in left]:
            loss = printable(f"A replay of {name} will lose a change to {hooks.lost_writes[name]}.")
            lines.append((f"{loss} If that matters, use ", ChangeSetting("run_tool", [name]), "."))
        if (late := sorted(hooks.late - left.keys())) and summary.mode == "record":
            lines.append(
                f"A replay will stop before {printable(listing(late))}, whose mark came after the "
                "model's request. Import its module before the agent calls the model."
            )
        lines += [
            printable(f"The hook {name} is off: {why}") for name, why in hooks.problems.items()
        ]
        if not (hooks.announced or hooks.problems) and summary.mode == "record":
            lines.append(
                "No tool hook started, so none of the agent's own tools is recorded. Use a "
                "framework that Playhead knows, without `python -I` or a bundle, or mark the "
                "tools with @playhead.tool."
            )
    return Diagnostic("own-tools", lines)


def really_run(tools: list[str], *, has_replayed: bool = False) -> list[Line]:
    warning = "These tools are not on an intercepted MCP server, so a replay really runs them"
    if has_replayed:
        warning = "The agent's own tools really ran"
    offer = ("To replay without running them, record with ", ChangeSetting("tools"), ".")
    return [f"{warning}: {listing(tools)}", offer]


def tools_without_exchanges(cassette: Cassette, total: int) -> list[str]:
    """Return the tools that the model called, and whose calls have no exchange of their own."""
    # Decoding is most of what closing costs, and the longest replies are only text.
    asking = {each.seq for each in cassette.exchanges if may_ask_for_tool(each)}
    asking -= own_tools.owners(cassette.exchanges).keys()
    if all(_is_only_text(cassette.exchanges[seq]) for seq in asking):
        return []
    from playhead_analysis.calls.tool_calls import ToolCall, tool_calls
    from playhead_core.conversations.turns import OUTPUT_TOOL

    exchanges = [
        each if each.seq in asking or not recognise(each.request) else replace(each, frames=[])
        for each in cassette.exchanges
    ]
    calls = tool_calls(replace(cassette, exchanges=exchanges))
    if total > len(exchanges):
        # These may be carried out in the part that was not read.
        calls = [call for call in calls if call.outcome != "unanswered"]
    hook_of = {own_tools.name_of(it): own_tools.hook_of(it) for it in exchanges if it.traits.is_own}
    senders = {it.seq: own_tools.hooks_of_sender(it.request) for it in exchanges}
    marking = set().union(*senders.values())

    def was_turned_away(call: ToolCall) -> bool:
        """Tell whether the agent refused the call before a tool that it otherwise hooks."""
        hook = hook_of.get(call.tool)
        # A call can ask for a shell of its own, which is not the hooked one.
        went_around = hook == own_tools.SHELL_HOOK and call.outcome == "ok"
        return call.tool in hook_of and hook not in marking - senders[call.seq] and not went_around

    unseen = (call for call in calls if call.mcp_seq is None and call.kind != "hosted")
    names = dict.fromkeys(it.tool for it in unseen if not was_turned_away(it))
    return [name for name in names if not OUTPUT_TOOL.fullmatch(name)]


def _is_only_text(exchange: Exchange) -> bool:
    dialect = recognise(exchange.request)
    return dialect is not None and not read_reply(dialect, exchange).message.tool_uses
