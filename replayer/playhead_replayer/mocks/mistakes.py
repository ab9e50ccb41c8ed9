"""What can be wrong with a mock itself, as against a call that it refuses."""

from playhead_core.jsonvalue import JsonPath


class MockError(Exception):
    """With the place in the mock's file that is at fault, if it is in that file."""

    def __init__(self, problem: str, place: JsonPath = ()) -> None:
        super().__init__(problem)
        self.place = place
