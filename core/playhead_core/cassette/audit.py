"""Finds the secrets that a cassette holds, by watching what scrubbing it would remove."""

from typing import NamedTuple

from playhead_core.cassette.reading import Cassette
from playhead_core.cassette.records import RequestRecord
from playhead_core.cassette.scrubbing import RecordScrubber
from playhead_core.cassette.writer import records_of
from playhead_core.run_info import RunFooter, RunHeader
from playhead_core.secrets import Secrets


class Leak(NamedTuple):
    # Where the secret first stands.
    place: str
    kind: str


def leaks(cassette: Cassette, secrets: Secrets) -> list[Leak]:
    """Return the kind and first place of each distinct secret in the cassette."""
    for exchange in cassette.exchanges:
        secrets.learn_from(exchange)
    secrets.forget_removed()
    scrubber, found = RecordScrubber(secrets, eager=False), []
    for record in (*records_of(cassette), RunFooter()):
        before = secrets.removed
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
    return found
