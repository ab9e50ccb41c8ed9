"""Finds the secrets that a cassette holds, by watching what scrubbing it would remove."""

from typing import NamedTuple

from playhead_core.cassette.reading import Cassette
from playhead_core.cassette.records import RequestRecord
from playhead_core.cassette.scrubbing import RecordScrubber, learn_secrets
from playhead_core.cassette.writer import records_of
from playhead_core.run_info import RunFooter, RunHeader
from playhead_core.secrets import Secrets


class Leak(NamedTuple):
    # Where the secret first stands.
    place: str
    kind: str
    # False for a value that only looks suspect, and that scrubbing keeps.
    is_removed: bool = True


def leaks(cassette: Cassette, secrets: Secrets) -> list[Leak]:
    """Return the kind and first place of each distinct secret in the cassette."""
    secrets.follow(cassette.footer)
    learn_secrets(records_of(cassette), secrets)
    suspects: set[str] = set()
    secrets.suspects = suspects
    scrubber, found = RecordScrubber(secrets, eager=False), []
    for record in (*records_of(cassette), RunFooter()):
        before, suspected = secrets.removed.copy(), len(suspects)
        scrubber.scrub([record])
        match record:
            case RunHeader():
                place = "the command or set-up"
            case RunFooter():
                place = "an unfinished reply"
            case RequestRecord(seq):
                place = f"the request of exchange {seq}"
            case _:
                place = f"the reply of exchange {record.seq}"
        found += [Leak(place, kind) for kind in (secrets.removed - before).elements()]
        found += [Leak(place, "suspect value", is_removed=False)] * (len(suspects) - suspected)
    secrets.suspects = None
    return found
