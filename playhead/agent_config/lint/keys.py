"""Keys and values from a closed list."""

from collections.abc import Collection

from rapidfuzz.distance import OSA

from playhead.agent_config.agent_file import AgentFile, Steps
from playhead_core.protocols.dialects.shapes import mapping
from playhead_core.words import did_you_mean, shorten


def slip_for(word: str, known: Collection[str]) -> str | None:
    """The known word that this is but for case, punctuation or one letter."""

    def distance(other: str) -> int:
        return OSA.distance(*("".join(filter(str.isalnum, each.lower())) for each in (word, other)))

    nearest = min(sorted(known), key=distance, default=None)
    return nearest if nearest and distance(nearest) <= (len(nearest) > 3) else None


def check_keys(file: AgentFile, steps: Steps, known: Collection[str]) -> None:
    """Only slips are reported, since other programs keep their own keys in these files."""
    given = mapping(file.at(steps))
    for key in given:
        if key not in known and (meant := slip_for(key, known)) and meant not in given:
            message = f"the key {shorten(key, 60)!r} is ignored; did you mean {meant}?"
            file.report((*steps, key), "unknown-key", message)


def check_choice(file: AgentFile, steps: Steps, known: Collection[str]) -> None:
    if (value := file.at(steps)) is not None and str(value) not in known:
        hint = did_you_mean(str(value), known) or f"; it can be {', '.join(known)}"
        file.report(steps, "unknown-value", f"{steps[-1]} is {shorten(str(value), 60)!r}{hint}")
