"""Why a run has not earned the place of a cassette that is there already."""

from collections.abc import Sequence

from playhead_core.cassette import Cassette
from playhead_core.exchange import Exchange
from playhead_core.protocols import mcp, outcome
from playhead_core.protocols.dialects import recognise


def agents_flaw(_cassette: Cassette, exit_code: int) -> str | None:
    return f"The agent exited with {exit_code}" if exit_code else None


def traffics_flaw(exchanges: Sequence[Exchange], *, refused: bool) -> str | None:
    if refused:
        return "Some traffic was refused"
    exchanges = [each for each in exchanges if not each.head or each.head.source != "fault"]
    # A handshake that works says nothing of a key that does not.
    calls = [
        each
        for each in exchanges
        if not each.traits.is_mcp or not mcp.is_housekeeping(each.request)
    ]
    model_calls = [each for each in calls if recognise(each.request)]
    judged = (
        model_calls or calls or [each for each in exchanges if mcp.requests_in(each.request.body)]
    )
    if judged and all(outcome.failure(each) or not each.head for each in judged):
        return f"Every {'model ' if model_calls else ''}call failed"
    return None
