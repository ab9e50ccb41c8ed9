"""Compares what a shell command did when it was run again with what it did in the recording."""

from playhead_core.equivalence import Equivalence
from playhead_core.equivalence.comparison import Comparison
from playhead_core.equivalence.results.calls import Invocation
from playhead_core.equivalence.rules import RequestTimes
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping, objects
from playhead_core.protocols import own_tools
from playhead_replayer.live.results import result_of

_CONTENT = ("kind", "text", "base64", "moved_from", "kept_lines")


def compare_commands(
    equivalence: Equivalence, recorded: Exchange, live: Exchange, times: RequestTimes
) -> Comparison:
    """Compare the output as that of any tool that runs, and then the exit code and the files."""
    old, new = (mapping(result_of(each)) for each in (recorded, live))
    old, new = (mapping(each.get("result", each)) for each in (old, new))
    both = [mapping(each.get("effects")) for each in (old, new)]
    if any(each.get("stopped") for each in both):
        # How far it had got is chance.
        return Comparison([], [], [], times)
    call = Invocation.of(own_tools.name_of(live), dig(live.request.body, "params", "arguments"))
    output = equivalence.compare_results(call, *map(own_tools.text_in, (old, new)), times)
    drifts = [each.drift for each in output.differences if each.drift]
    if not all(map(equivalence.results.allows, drifts)):
        return output
    equivalence.accept(Comparison([], output.pairs, [], times), from_live_reply=True)
    # Which of several commands a change is put down to is chance too.
    with_files = not any(each.get("parallel") for each in both)
    was, now = (_outcome(each, with_files=with_files) for each in both)
    return equivalence.compare_values(was, now, times.old_at_ms, times.new_at_ms)


def _outcome(effects: JsonObject, *, with_files: bool) -> Json:
    files = {
        str(change.get("path")): {key: change[key] for key in _CONTENT if key in change}
        for change in objects(effects.get("changes") if with_files else None)
    }
    return {"exit_code": effects.get("exit_code"), "cwd": effects.get("cwd"), "files": files}
