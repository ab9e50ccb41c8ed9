"""What can be wrong with a mock itself, as against a call that it refuses."""

from collections.abc import Iterable

from playhead_core.jsonvalue import JsonPath
from playhead_core.words import did_you_mean


class MockError(Exception):
    """With the place in the mock's file that is at fault, if it is in that file."""

    def __init__(self, problem: str, place: JsonPath = ()) -> None:
        super().__init__(problem)
        self.place = place


def slip(word: str, known: Iterable[str]) -> str:
    """Where other words are allowed too: a hint only for one that is very near a known one."""
    from rapidfuzz.distance import OSA

    near = [each for each in known if OSA.distance(word, each) <= len(each) // 5]
    return did_you_mean(word, near)
