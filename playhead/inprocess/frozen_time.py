"""freezegun stops the clocks of a whole process, and Playhead needs its own to run."""

import datetime
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from playhead.inprocess.own_traffic import is_playheads_own
from playhead_core.errors import PlayheadError


def refuse_if_frozen() -> None:
    """Call it before the engine is imported, which would keep freezegun's classes for good."""
    if datetime.datetime.__module__.startswith("freezegun"):
        raise PlayheadError(
            "a cassette cannot be opened while freezegun has stopped time. Freeze it inside the "
            "block, or in a marked test or its function-scoped fixtures"
        )


@contextmanager
def own_clocks_running() -> Iterator[None]:
    """Or calls would last for decades, timers would not fire, and certificates would be stale."""
    from playhead.inprocess.redirect import wrapping

    now = datetime.datetime.now

    def is_real(original: Callable[[], bool]) -> bool:
        return is_playheads_own() or original()

    def current(original: Callable[[], datetime.datetime]) -> datetime.datetime:
        return now(datetime.UTC).replace(tzinfo=None) if is_playheads_own() else original()

    with ExitStack() as patches:
        for name, wrapper in (("_should_use_real_time", is_real), ("get_current_time", current)):
            if hasattr(api := sys.modules.get("freezegun.api"), name):
                patches.enter_context(wrapping(api, name, wrapper))
        yield
