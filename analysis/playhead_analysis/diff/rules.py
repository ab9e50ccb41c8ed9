"""Holds the user's rules for what may differ between runs, and strips such text to make keys."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from playhead_core import profiles
from playhead_core.cassette import Cassette
from playhead_core.equivalence import pruning
from playhead_core.equivalence.patterns import LOOPBACK_PORT, UUID
from playhead_core.equivalence.results.calls import is_among
from playhead_core.errors import compile_pattern
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import JsonObject
from playhead_core.run_info import Surroundings
from playhead_core.secrets import PLACEHOLDER

# Ids that a provider makes up for what it stores. They reach URLs, parameters and replies.
PROVIDER_ID = (
    r"\b(?:asst|batch|call|chatcmpl|cntr|conv|file|msg|msgbatch|resp|thread|toolu|vs)"
    r"[_-](?=[a-z]*[A-Z\d])[A-Za-z\d]{20,}"
)


class DiffRules(Struct, frozen=True):
    ignore: Sequence[str] = ()
    volatile: Sequence[str] = ()
    volatile_results: Sequence[str] = ()
    match_headers: Sequence[str] = ()
    exact: bool = False
    # The name of a coding agent's profile.
    agent: str | None = None
    noise: Mapping[str, JsonObject] = {}

    def with_those_of(self, *cassettes: Cassette) -> "DiffRules":
        def joined(name: str) -> list[str]:
            sources = (self, *(cassette.header.setup for cassette in cassettes))
            return list(dict.fromkeys(rule for each in sources for rule in getattr(each, name)))

        if self.exact:
            return DiffRules(match_headers=joined("match_headers"), exact=True)
        noise = {name: it for each in cassettes for name, it in each.header.setup.noise.items()}
        return DiffRules(
            joined("ignore"),
            joined("volatile"),
            joined("volatile_results"),
            joined("match_headers"),
            agent=next(filter(None, (each.header.setup.agent for each in cassettes)), None),
            noise=noise | dict(self.noise),
        )

    def has_volatile_result(self, *names: str | None) -> bool:
        """Tell whether the user has marked a tool's results as volatile, under any name."""
        return any(is_among(name, self.volatile_results) for name in names if name)

    def pruned(self, cassette: Cassette) -> Cassette:
        """Return a copy of the cassette without the request fields that are to be ignored."""
        finders = [pruning.jsonpath_finder(query) for query in self.ignore]
        agents = profiles.profile(self.agent).matching
        finders.append(pruning.dotted_finder(agents.ignore))

        def prune(exchange: Exchange) -> Exchange:
            if isinstance(body := exchange.request.body, bytes):
                return exchange
            body = pruning.without(body, [path for find in finders for path in find(body)])
            body = pruning.without_reminders(body, agents.reminders)
            return replace(exchange, request=replace(exchange.request, body=body or {}))

        return replace(cassette, exchanges=list(map(prune, cassette.exchanges)))


_DAY_OR_MONTH = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = rf"\d+(?:[-/:.T ]\d+){{2,}}|\d\d?:\d\d|\d{{10,}}|{_DAY_OR_MONTH}[a-z]*[\d ,]*"
_TEMP_NAME = r"(?<=<temp>/)[\w.-]+|\btmp\.?\w{6,10}|pytest-\d+"
_NOISE = (UUID, LOOPBACK_PORT, PLACEHOLDER, *map(re.compile, (PROVIDER_ID, _TEMP_NAME, _CLOCK)))


class FuzzyKeys:
    """Strips the varying parts from a run's texts, to make keys for pairing its steps.

    The keys only choose which steps are compared, so stripping too much hides no change.
    """

    def __init__(self, surroundings: Surroundings, volatile: Sequence[str]) -> None:
        roles = {
            folder: f"<{role}>"
            for role in ("temp", "home", "working")
            for folder in getattr(surroundings, role)
            if len(folder) > 1
        }
        self._roles = sorted(roles.items(), key=lambda each: -len(each[0]))
        self._noise = (*map(compile_pattern, volatile), *_NOISE)
        self._stripped: dict[str, str] = {}

    def without_folders(self, text: str) -> str:
        """Replace the run's folders with `<temp>`, `<home>` and `<working>`."""
        for folder, role in self._roles:
            text = text.replace(folder, role)
        return text

    def without_noise(self, text: str) -> str:
        """Replace the folders, and remove whatever looks like an id, a time or a temporary name."""
        if (rough := self._stripped.get(text)) is None:
            rough = self.without_folders(text)
            for pattern in self._noise:
                rough = pattern.sub("", rough)
            self._stripped[text] = rough
        return rough
