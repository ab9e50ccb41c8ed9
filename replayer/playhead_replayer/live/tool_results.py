"""Compares what one of the agent's own tools did when it was run again with its recording."""

from playhead_core.equivalence import Equivalence
from playhead_core.equivalence.comparison import Comparison
from playhead_core.equivalence.results.calls import Invocation
from playhead_core.equivalence.rules import RequestTimes
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import dig, mapping
from playhead_core.protocols import own_tools
from playhead_replayer.live.results import result_of


def compare_functions(
    equivalence: Equivalence, recorded: Exchange, live: Exchange, times: RequestTimes
) -> Comparison:
    """Compare two results field by field, and excuse a difference that is only known noise."""
    results = result_of(recorded), result_of(live)
    exact = equivalence.compare_values(*results, times.old_at_ms, times.new_at_ms)
    old, new = (mapping(dig(each, "result")) for each in results)
    if not exact.differences or any(old.get(it) != new.get(it) for it in ("isError", "effects")):
        return exact
    texts = own_tools.text_in(old), own_tools.text_in(new)
    output = equivalence.compare_results(_invocation(live), *texts, times)
    drifts = [each.drift for each in output.differences if each.drift]
    if texts[0] == texts[1] or not all(map(equivalence.results.allows, drifts)):
        return exact
    return Comparison([], output.pairs, [], times)


def compare_commands(
    equivalence: Equivalence, recorded: Exchange, live: Exchange, times: RequestTimes
) -> Comparison:
    """Compare the output as that of any tool that runs, and then the exit code and the files."""
    old, new = (mapping(dig(result_of(each), "result")) for each in (recorded, live))
    both = [mapping(each.get("effects")) for each in (old, new)]
    if any(each.get("stopped") for each in both):
        # How far it had got is chance.
        return Comparison([], [], [], times)
    output = equivalence.compare_results(
        _invocation(live), own_tools.text_in(old), own_tools.text_in(new), times
    )
    drifts = [each.drift for each in output.differences if each.drift]
    if not all(map(equivalence.results.allows, drifts)):
        return output
    equivalence.accept(Comparison([], output.pairs, [], times), from_live_reply=True)
    was, now = map(own_tools.effects_to_compare, (old, new))
    if was is None or now is None:
        was, now = ({"exit_code": each.get("exit_code")} for each in both)
    return equivalence.compare_values(was, now, times.old_at_ms, times.new_at_ms)


def _invocation(call: Exchange) -> Invocation:
    return Invocation.of(own_tools.name_of(call), dig(call.request.body, "params", "arguments"))
