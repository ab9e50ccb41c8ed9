"""A test is judged before its fixtures' teardown, so its cassette says which calls are theirs."""

from pathlib import Path

from playhead.run.replay import Replay
from playhead.run.summary import Summary
from playhead_core.cassette import load, save
from playhead_core.errors import Exit
from playhead_replayer.matching import Matcher
from playhead_replayer.recordings import Recording

# The `seq` of the first call that was made in teardown, if any was.
_TAG = "teardown-from"


def mark_teardown(path: Path, first_seq: int) -> None:
    cassette = load(path)
    tags = cassette.opening.tags
    before = tags.pop(_TAG, None)
    if first_seq < len(cassette.exchanges):
        tags[_TAG] = str(first_seq)
    if tags.get(_TAG) != before:
        save(cassette, path)


class ReplayWithTeardown(Replay[Matcher]):
    _teardown_is_due = False

    def owed_before_teardown(self, exchanges: int) -> str | None:
        """What the run would say of unplayed calls if it ended now, but for the teardown's."""
        self._teardown_is_due = True
        try:
            if self._settings.allow_unplayed or not self._unplayed:
                return None
            so_far = Summary(mode="replay", exit_code=Exit.DIFFERS, exchanges=exchanges)
            so_far.hits, so_far.unplayed = self.playback.hits, len(self._unplayed)
            text = "\n".join([self._headline(so_far), *self._remarks(so_far)])
            return self.session.secrets.scrub_text(text)
        finally:
            self._teardown_is_due = False

    @property
    def _unplayed(self) -> list[Recording]:
        first = self.recorded.opening.tags.get(_TAG, "")
        if self._teardown_is_due and first.isdecimal():
            return [each for each in super()._unplayed if each.seq < int(first)]
        return super()._unplayed
