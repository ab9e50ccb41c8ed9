"""A cassette as a source: it answers what it has a recording for, and refuses the rest."""

from collections.abc import Callable

from playhead_core import mcp
from playhead_core.equivalence import View
from playhead_core.exchange import STDIO, Ending
from playhead_core.jsonvalue import dig
from playhead_core.refusals import answer_at_once, refuse
from playhead_core.source import Call, Reply
from playhead_replayer.cues import Cues
from playhead_replayer.matching import Hit, Matcher
from playhead_replayer.misses import CutShort, Miss
from playhead_replayer.player import Player
from playhead_replayer.recordings import Recording
from playhead_replayer.reports import Report, Reporter

_METHOD_NOT_FOUND = -32601
# Finding the nearest recording is slow, and an agent in a retry loop can miss without end.
_MOST_EXPLAINED = 50


class Playback:
    def __init__(
        self,
        matcher: Matcher,
        reporter: Reporter,
        say: Callable[[str], None],
        run_started: float,
        pace: float = 0,
    ) -> None:
        self.matcher = matcher
        self.reporter = reporter
        self.hits = 0
        self.misses: list[Report] = []
        self._run_started = run_started
        self._say = say
        self._cues = Cues(matcher.recordings)
        self._player = Player(self._cues, matcher.equivalence.rebinder, pace)
        self._has_cause = False

    @property
    def unplayed(self) -> list[Recording]:
        return [recording for recording in self.matcher.recordings if recording.is_owed]

    async def answer(self, call: Call, reply: Reply) -> None:
        live = self.view(call)
        await self.settle(self.matcher.find(live), live, call, reply)

    def view(self, call: Call) -> View:
        at_ms = (call.started - self._run_started) * 1000
        return self.matcher.view(call.channel, call.request, at_ms)

    async def settle(self, found: Hit | Miss, live: View, call: Call, reply: Reply) -> None:
        if isinstance(found, Hit):
            self.hits += 1
            self.matcher.play(found)
            self._cues.give(found.recording)
            if not await self._player.play(found.recording, call, reply):
                self.hits -= 1
                report = self._note(CutShort(live, found.recording), call)
                await reply.finish(Ending(call.elapsed_ms(), "broken", report.brief))
        elif not await _answer_formality(call, reply):
            report = self._note(found, call)
            if call.channel == "mcp" and mcp.method_of(call.request) is None:
                self._cues.give_up_on(dig(call.request.body, "id"))
            await refuse(call, reply, "miss", 400, "replay_miss", report.brief)

    def say_cause(self, report: Report) -> None:
        """Only the first is said: what follows is mostly its retries and consequences."""
        if not self._has_cause:
            self._has_cause = True
            self._say(str(report))

    def _note(self, miss: Miss, call: Call) -> Report:
        if len(self.misses) < _MOST_EXPLAINED:
            report = self.reporter.report(miss, call.request)
        else:
            report = Report("miss: this request has no recording either.")
        self.misses.append(report)
        self.say_cause(report)
        return report


async def _answer_formality(call: Call, reply: Reply) -> bool:
    """Answer an unrecorded MCP message whose answer is the same from any server."""
    request = call.request
    if call.channel != "mcp" or not mcp.is_housekeeping(request):
        return False
    method, request_id = mcp.method_of(request), dig(request.body, "id")
    if method == "ping":
        status, body = 200, {"jsonrpc": "2.0", "id": request_id, "result": {}}
    elif method == "server/discover":
        # The client then falls back on `initialize`, as it did in the recording.
        status, body = 200, mcp.error_response(request_id, _METHOD_NOT_FOUND, "Method not found")
    elif mcp.requests_in(request.body):
        return False
    elif method or request.method in (STDIO, "GET", "DELETE"):
        status, body = 202 if method else 405, None
    else:
        return False
    await answer_at_once(call, reply, "mock", status, body)
    return True
