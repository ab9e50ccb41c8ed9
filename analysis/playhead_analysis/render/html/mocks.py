"""The state of a run's mocks before and after it, lined up."""

from collections.abc import Iterator, Mapping

from playhead_analysis.diff.sequences import in_order
from playhead_analysis.render.cells import as_json
from playhead_analysis.render.html.texts import Texts
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.trial import MockState


def mocks(states: Mapping[str, MockState], texts: Texts) -> list[JsonObject]:
    return [
        {
            "server": server,
            "blocks": [
                {"is_changed": is_changed, "before": texts.add(old), "after": texts.add(new)}
                for is_changed, old, new in _blocks(state.before, state.after)
            ],
            "calls": [
                {
                    "tool": str(dig(call, "tool")),
                    "arguments": texts.add_value(dig(call, "arguments")),
                    "error": texts.add_value(dig(call, "error") or ""),
                }
                for call in state.calls
            ],
        }
        for server, state in states.items()
    ]


def _blocks(before: Json, after: Json) -> Iterator[tuple[bool, str, str]]:
    """Stretches of lines that changed or did not, in turn. A comma at the end is no change."""
    old, new = (as_json(state, indent=2).split("\n") for state in (before, after))
    kept = in_order(*([line.removesuffix(",") for line in side] for side in (old, new)))
    start = end = (0, 0)
    for pair in [*kept, (len(old), len(new))]:
        if pair != end or pair == (len(old), len(new)):
            for is_changed, (i, j), (k, m) in ((False, start, end), (True, end, pair)):
                if (i, j) != (k, m):
                    yield is_changed, "\n".join(old[i:k]), "\n".join(new[j:m])
            start = pair
        end = (pair[0] + 1, pair[1] + 1)
