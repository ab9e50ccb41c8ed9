"""`playhead record`: a live run, and whether it has earned the cassette's place."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from playhead.engine import env_file
from playhead.engine.dummy_logins import logins_used
from playhead.engine.override_source import OverrideSource
from playhead.engine.overrides import Overrides
from playhead.engine.result import Summary, listing
from playhead.engine.save_policy import agents_flaw, traffics_flaw
from playhead.engine.session import Occupant, Session, command_of
from playhead.engine.setup import keys_for_script, prepare
from playhead.project.settings import Settings
from playhead_core.cassette import Cassette, CassetteWriter, failed_path, load
from playhead_core.errors import Exit
from playhead_core.exchange import Exchange
from playhead_core.protocols import mcp
from playhead_core.protocols.dialects import read_reply, recognise
from playhead_core.protocols.dialects.decoding import may_ask_for_tool
from playhead_core.words import count
from playhead_recorder.pipeline import LiveSource
from playhead_recorder.routing import Bypass, Router

_MOST_REVIEWED = 1000


def record(
    path: Path,
    occupant: Occupant,
    settings: Settings,
    judge: Callable[[Cassette, int], str | None] = agents_flaw,
    doubles: Overrides | None = None,
) -> Summary:
    """`judge` says, from the exit code, why a run must not replace a cassette."""
    return Record(path, occupant, settings, doubles).run(judge)


class Record:
    def __init__(
        self, path: Path, occupant: Occupant, settings: Settings, doubles: Overrides | None = None
    ) -> None:
        self._path = path
        self._doubles = doubles = doubles or Overrides.from_settings(settings)
        prepared = prepare(settings, command_of(occupant), doubles=doubles)
        if not doubles.script:
            env_file.check_nothing_hidden(prepared.setup)
        router = Router(prepared.setup, replaying=False)
        self.session = Session("record", occupant, settings, prepared, router)
        self._stage = OverrideSource(doubles, self.session)

    def run(self, judge: Callable[[Cassette, int], str | None] = agents_flaw) -> Summary:
        path, session, stage = self._path, self.session, self._stage
        growing = CassetteWriter(path, session.header, session.secrets)
        ended = session.run(
            growing, lambda: stage.over(LiveSource()), keys_for_script(self._doubles)
        )
        ended.footer.mocks = stage.mock_states
        ended.footer.logins = logins_used(session.router.cloud_use, session.header.setup)
        code = ended.agent_exit_code
        summary = Summary(mode="record", exit_code=Exit.ERROR if ended.refused else code)
        summary.agent_exit_code = code
        summary.exchanges, summary.live = growing.next_seq, stage.calls_to_rest
        of_doubles = stage.conclude(summary)
        if not growing.next_seq:
            growing.discard()
            summary.exit_code, summary.error = Exit.ERROR, "nothing was recorded"
            summary.note_asides(session.router, session.secrets)
            headline = f"nothing was recorded, so {path} was not written."
            session.say(
                "\n".join([headline, *ended.absent_servers, *_why_nothing(session.router, code)])
            )
            return summary
        with session.noting_errors(summary):
            cassette = _enough_to_judge(growing, judge)
            flaw = stage.flaw or judge(cassette, code)
            flaw = flaw or traffics_flaw(cassette.exchanges, refused=ended.refused)
            destination = failed_path(path) if flaw and path.exists() else path
            growing.seal(ended.footer, destination)
            summary.cassette = str(destination)
            lines = [
                f"recorded {_contents(cassette.exchanges, summary.exchanges)} in {destination}"
            ]
            if flaw:
                lines.append(
                    flaw + ("." if destination == path else f", so {path} is kept as it was.")
                )
            lines += of_doubles + _tool_lines(cassette, summary.exchanges) + ended.absent_servers
            lines += ended.noisy_servers
            session.say("\n".join(lines + summary.note_asides(session.router, session.secrets)))
        return summary


def _enough_to_judge(
    growing: CassetteWriter, judge: Callable[[Cassette, int], str | None]
) -> Cassette:
    """Of a long run only the start, so that memory stays flat, unless that start looks bad."""
    start = load(growing.partial, downloads=False, most=_MOST_REVIEWED)
    is_all = len(start.exchanges) == growing.next_seq
    if is_all or not (judge(start, 0) or traffics_flaw(start.exchanges, refused=False)):
        return start
    return load(growing.partial, downloads=False)


def _contents(exchanges: Sequence[Exchange], total: int) -> str:
    if total > len(exchanges):
        return count(total, "exchange")
    model_calls = sum(1 for each in exchanges if recognise(each.request))
    tool_calls = sum(mcp.method_of(each.request) == mcp.TOOL_CALL for each in exchanges)
    kinds = [(model_calls, "model call"), (tool_calls, "MCP tool call")]
    among = ", ".join(count(*kind) for kind in kinds if kind[0])
    return count(len(exchanges), "exchange") + (f" ({among})" if among else "")


def _tool_lines(cassette: Cassette, total: int) -> list[str]:
    # Decoding is most of what closing costs, and the longest replies are only text.
    asking = {each.seq for each in cassette.exchanges if may_ask_for_tool(each)}
    if all(_is_only_text(cassette.exchanges[seq]) for seq in asking):
        return []
    from playhead_analysis.calls.tool_calls import tool_calls

    exchanges = [
        each if each.seq in asking or not recognise(each.request) else replace(each, frames=[])
        for each in cassette.exchanges
    ]
    calls = tool_calls(replace(cassette, exchanges=exchanges))
    if total > len(exchanges):
        # These may be carried out in the part that was not read.
        calls = [call for call in calls if call.outcome != "unanswered"]
    unseen = [call.tool for call in calls if call.mcp_seq is None and call.kind != "hosted"]
    warning = "These tools are not on an intercepted MCP server, so a replay really runs them"
    return [f"{warning}: {listing(unseen)}"] if unseen else []


def _is_only_text(exchange: Exchange) -> bool:
    dialect = recognise(exchange.request)
    return dialect is not None and not read_reply(dialect, exchange).message.tool_uses


def _why_nothing(router: Router, exit_code: int) -> list[str]:
    advice = "Check that it has its API key, and gets as far as a call."
    reasons = [f"The agent exited with {exit_code}. {advice}"] if exit_code else []
    if passed := [host for aside, host in router.bypassed if aside is Bypass.PASSED]:
        reasons.append(f"Traffic to {listing(passed)} was passed on: --capture HOST records it.")
    return [
        *reasons,
        "A client that ignores proxy variables (Node 20, aiohttp) needs --via base-url.",
        "A stdio MCP server is recorded when it starts as: playhead wrap NAME -- SERVER...",
    ]
