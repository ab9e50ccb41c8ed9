"""Chooses the server in the cassette, runs the contract against the live one, and reports."""

import asyncio
import logging
import shlex
from collections.abc import Collection, Iterator

from playhead.verify.client import Target, connect, first_cause
from playhead.verify.contract import Contract
from playhead_analysis.diff.lines import step_lines
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.run import AnalysedRun
from playhead_core.errors import Exit, PlayheadError
from playhead_core.protocols import mcp
from playhead_core.secrets import blank_url
from playhead_core.words import count


def verify_server(
    run: AnalysedRun,
    name: str | None,
    target: Target,
    rules: DiffRules,
    tools: Collection[str],
    all_tools: bool,
) -> tuple[list[str], Exit]:
    """The report's lines, and the exit code."""
    name = _chosen(run, name)
    seqs = {seq for seq, server in run.wire.servers.items() if server == name}
    operations = [each for each in run.wire.operations if each.first.seq in seqs]
    called = {each.params.get("name") for each in operations if each.method == mcp.TOOL_CALL}
    if unknown := sorted(set(tools) - called):
        raise PlayheadError(f"{run.path} has no call of {unknown[0]} on {name}")
    contract = Contract(run.cassette, rules, tools=tools, all_tools=all_tools)

    async def check() -> None:
        exchanges = [exchange for exchange in run.exchanges if exchange.seq in seqs]
        async with connect(target, exchanges, operations) as server:
            await contract.check(operations, server)

    # The SDK logs a traceback for each failure that it also raises.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    try:
        asyncio.run(check())
    except Exception as error:
        where = blank_url(target.url) if target.url else shlex.quote(target.command[0])
        raise PlayheadError(f"cannot speak MCP with {where}: {first_cause(error)}") from None
    is_undecided = contract.undecided or not contract.checked
    code = Exit.DIFFERS if contract.changed else Exit.INCONCLUSIVE if is_undecided else Exit.PASS
    return list(_report(name, contract)), code


def _chosen(run: AnalysedRun, name: str | None) -> str:
    names = sorted(set(run.wire.servers.values()))
    if not names:
        raise PlayheadError(f"{run.path} has no MCP traffic")
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    lead = f"has no server named {name}" if name else "has several servers"
    raise PlayheadError(f"{run.path} {lead}: give --server with one of {', '.join(names)}")


def _report(name: str, contract: Contract) -> Iterator[str]:
    counts = f"{count(contract.checked, 'request')} checked, {len(contract.changed)} changed"
    yield f"{name}: {counts}, {len(contract.skipped)} skipped"
    for heading, steps in [
        ("Changed:", contract.changed),
        ("Different, but perhaps only because an earlier call was skipped:", contract.undecided),
    ]:
        if steps:
            yield from ("", heading)
            yield from (line for step in steps for line in step_lines(step))
    if contract.skipped:
        yield from ("", "Skipped:")
        yield from (f"  {title}, seq {seq}: {reason}" for seq, title, reason in contract.skipped)
