"""What a run comes to: its exit code, its counts, and the closing lines."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct, field

from playhead_core.files import replacing
from playhead_core.run_info import Mode
from playhead_core.secrets import Secrets
from playhead_core.words import count
from playhead_recorder.routing import Bypass, Router

_MOST_LISTED = 8


class Summary(Struct, kw_only=True):
    """The file that `--summary` writes."""

    mode: Mode
    exit_code: int
    agent_exit_code: int | None = None
    cassette: str | None = None
    exchanges: int = 0
    hits: int = 0
    misses: int = 0
    unplayed: int = 0
    live: int = 0
    # Tools' results that differed where that is allowed, and those of them that fail the run.
    drifts: int = 0
    failing_drifts: int = 0
    # The names of the rules of noise that were needed.
    noise: list[str] = field(default_factory=list)
    fired_faults: int = 0
    # Each in words.
    unfired_faults: list[str] = field(default_factory=list)
    # Requests by host.
    passed: dict[str, int] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)
    # Distinct secrets by kind.
    scrubbed: dict[str, int] = field(default_factory=dict)
    # Why Playhead could not do its job.
    error: str | None = None

    def note_asides(self, router: Router, secrets: Secrets) -> list[str]:
        """Take the counts that every run has, and return the lines that tell them."""
        for (aside, host), number in router.bypassed.items():
            hosts = self.passed if aside is Bypass.PASSED else self.dropped
            hosts[host] = hosts.get(host, 0) + number
        self.scrubbed = dict(secrets.removed)
        lines = [
            f"{aside.value.capitalize()}, not recorded: {tally(hosts)}"
            for aside, hosts in ((Bypass.PASSED, self.passed), (Bypass.DROPPED, self.dropped))
            if hosts
        ]
        if self.scrubbed:
            lines.append(
                f"Scrubbed {count(secrets.removed.total(), 'secret')}: {tally(self.scrubbed)}"
            )
        return lines

    def write(self, path: Path) -> None:
        text = msgspec.json.format(msgspec.json.encode(self)) + b"\n"
        if path.exists() and not path.is_file():
            path.write_bytes(text)
            return
        with replacing(path) as file:
            file.write(text)


def listing(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    rest = len(distinct) - _MOST_LISTED
    return ", ".join(distinct[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def tally(counts: dict[str, int]) -> str:
    return listing(f"{name} ({number})" for name, number in Counter(counts).most_common())
