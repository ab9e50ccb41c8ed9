"""Decides what a live request may hold where the recorded one has a placeholder.

The value that was removed fits its placeholder, and so does any sure credential. A dummy fits too,
unless the value was doubtful. No other value does, however random it looks.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from urllib.parse import unquote, unquote_plus

from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.channels import CHANNELS, Channel
from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch
from playhead_core.exchange import Request, body_bytes
from playhead_core.history_cache import UnseenMessages
from playhead_core.jsonvalue import Json, JsonPath
from playhead_core.redactions import PLACEHOLDER
from playhead_core.run_info import RunHeader
from playhead_core.secrets import BLANK, Secrets, headers, placeholders
from playhead_core.secrets.known import DOUBTFUL, LIKELY
from playhead_core.secrets.placeholders import DIGEST, LONGEST_STAND_IN, SHORT_HASH, STAND_IN
from playhead_core.secrets.recogniser import Naming, Place, Verdict, naming
from playhead_core.secrets.values import SURELY_RANDOM, is_dummy, is_random

_TOKEN = re.compile(r"[^\s\"'\\]{1,4096}")
_WORD_END = re.compile(r"(?<=\w)(?!\w)|(?<==)(?!=)|\Z")
_MOST_WORD_ENDS = 24
# A random value that goes on so has taken in more than a credential.
_MORE_THAN_ONE = re.compile(r"[&,;?#]|[/.:](?:[a-z_-]+|\d+)\Z")
# How far before a value its name may stand.
_CONTEXT = 256
_PLACES = {"query": Place.QUERY, "headers": Place.REQUEST_HEADER}
_HIDDEN_PARAMETER = re.compile(rf"[?&]([^=&#?]+)=({DIGEST.pattern}|{SHORT_HASH.pattern})(?![^&#])")
_MAY_BE_DOUBTFUL = re.compile(r"[\w.~%+/-]{12,}=*")


class Credentials:
    """The placeholders of one recorded run, and the secrets of one live run."""

    def __init__(self, recorded: Cassette, secrets: Secrets) -> None:
        self._recorded = recorded
        self._secrets = secrets
        self._unseen = UnseenMessages()
        self._shown: list[Pair] = []
        self._verifiers = recorded.footer.digests if recorded.footer else {}
        # The first release also hid ordinary values, and its cassettes do not say which.
        self._is_strict = recorded.header.setup.strict_placeholders

    def learn_from(self, channel: Channel, request: Request) -> None:
        """Learn a live request's credentials, since one may also stand in it without its name."""
        if not (footer := self._recorded.footer) or footer.placeholders:
            headers.scrub_headers(request.headers, self._secrets, Place.REQUEST_HEADER)
            headers.scrub_url(request.url, self._secrets)
            body = self._unseen.of(request.body) if isinstance(request.body, dict) else request.body
            fields = Place.FIELD if CHANNELS[channel].may_log_in else Place.TEXT
            self._secrets.learn_from(body_bytes(body).decode(errors="replace"), fields)

    def as_recorded(self, name: str, value: str) -> str:
        """Return a parameter's value, or its digest if a recording has that: then a lookup hits."""
        if not self._hidden_parameters or STAND_IN.match(value):
            return value
        digests = placeholders.digest(value), placeholders.short_hash(value)
        hidden = next((each for each in digests if (name, each) in self._hidden_parameters), value)
        if hidden == digests[0]:
            self._shown.append(Pair(PairKind.CREDENTIAL, hidden, value))
        return hidden

    def shown_pairs(self) -> list[Pair]:
        """Return the hidden parameters whose values requests have shown since the last call."""
        shown, self._shown = self._shown, []
        return shown

    def matches(self, mismatch: Mismatch) -> Iterator[RuleMatch]:
        """Yield a pair for each live value that may take the place of a placeholder."""
        reach = mismatch.around(LONGEST_STAND_IN)
        if mismatch.old.find("__scrubbed", *reach) < 0:
            return
        for old in STAND_IN.finditer(mismatch.old, *reach):
            if old.start() > mismatch.at:
                return
            if mismatch.at < old.end():
                for kind, new in self._fitting(old[0], mismatch, old.start() + mismatch.shift):
                    yield RuleMatch(old.start(), Pair(kind, old[0], new, mismatch.path))

    def was_filtered(self, path: JsonPath, old: Json, new: Json) -> bool:
        """Tell whether a live parameter is a credential that another recorder took out.

        `old` is None if the recording lacks the parameter. Otherwise it must be a stand-in.
        """
        match path, new:
            case ("query" | "body" as part, str(name)), str():
                place = Place.QUERY if part == "query" else Place.FIELD
            case _:
                return False
        is_stand_in = isinstance(old, str) and (is_dummy(old) or PLACEHOLDER.fullmatch(old))
        if not (old is None or is_stand_in):
            return False
        named = naming(name, place)
        if named is Naming.SECRET or new == BLANK:
            return True
        return bool(named) and (self._secrets.is_known(new) or self._has_sure_shape(new))

    def _has_sure_shape(self, value: str) -> bool:
        spans = self._secrets.spans(value)
        return any(it[:2] == (0, len(value)) and it[3] not in (DOUBTFUL, LIKELY) for it in spans)

    def accept(self, pair: Pair) -> None:
        """Take the value in a credential's place for one too."""
        is_credential = self._is_strict or is_random(pair.new)
        if is_credential and not self._is_doubtful(pair.old):
            self._secrets.learn_in_place_of(pair.old, pair.new)

    def reply_pairs(self, live: RunHeader) -> Iterator[Pair]:
        """Yield the placeholders in replies that the agent is better off without.

        A doubtful value that a recorded request holds openly is put back, so that the agent can
        send it again. A JWT that would have expired is renewed.
        """
        found: set[str] = set()
        for exchange in self._recorded.exchanges:
            if not exchange.traits.is_model and exchange.head:
                text = f"{exchange.head.headers}{exchange.reply.decode(errors='replace')}"
                found.update(STAND_IN.findall(text) if "__scrubbed_" in text else ())
        if (then := self._recorded.header.started_at) and (now := live.started_at):
            for token in found:
                renewed = placeholders.renewed_jwt(token, then.timestamp(), now.timestamp())
                yield Pair(PairKind.CREDENTIAL, token, renewed)
        for value in self._words_of_requests() if any(map(DIGEST.match, found)) else ():
            if (digest := placeholders.digest(value)) in found:
                yield Pair(PairKind.CREDENTIAL, digest, value)

    def _is_doubtful(self, old: str) -> bool:
        """Tell whether a placeholder hides a doubtful value. A likely credential has a verifier."""
        return bool(DIGEST.match(old) or SHORT_HASH.match(old)) and old not in self._verifiers

    @cached_property
    def _hidden_parameters(self) -> set[tuple[str, str]]:
        urls = (exchange.request.url for exchange in self._recorded.exchanges)
        pairs = (pair for url in urls for pair in _HIDDEN_PARAMETER.findall(url))
        return {(unquote_plus(name), digest) for name, digest in pairs}

    def _words_of_requests(self) -> set[str]:
        unseen = UnseenMessages()
        words: set[str] = set()
        for request in (exchange.request for exchange in self._recorded.exchanges):
            body = unseen.of(request.body) if isinstance(request.body, dict) else request.body
            text = jsonvalue.dump(request.url) + body_bytes(body)
            plain = re.sub(r"\\+[nrt]", " ", text.decode(errors="replace"))
            for word in _MAY_BE_DOUBTFUL.findall(plain):
                words.update((word, unquote(word), word.rstrip(".="), *word.split("/")))
        return words

    def _fitting(self, old: str, mismatch: Mismatch, start: int) -> Iterator[tuple[PairKind, str]]:
        text = mismatch.new
        kind = PairKind.HIDDEN if old == BLANK else PairKind.CREDENTIAL
        is_sure = not (DIGEST.match(old) or SHORT_HASH.match(old))
        # A diff compares two cassettes, and a replayed agent sends back what it was given.
        if other := STAND_IN.match(text, start):
            if is_sure or other[0][:12] != old[:12]:
                yield kind, other[0]
            return
        stored = self._verifiers.get(old)
        if stored and (same := placeholders.verified_value(stored, text, start)):
            yield kind, same
        words = _words_at(text, start)
        for word in words if not is_sure else ():
            if old in (placeholders.digest(word), placeholders.digest(unquote(word))):
                yield kind, word
        if recognised := self._credentials_at(mismatch, start):
            yield from ((kind, each) for each in recognised)
            return
        for word in words:
            if self._secrets.is_known(word) or self._may_stand_for(old, word, is_sure=is_sure):
                yield kind, word

    def _credentials_at(self, mismatch: Mismatch, start: int) -> list[str]:
        """Return the sure credentials that begin at `start` in the live text."""
        lead = min(start, _CONTEXT)
        text = mismatch.new[start - lead : start + LONGEST_STAND_IN]
        spans = self._secrets.spans(text)
        sure = (span for span in spans if span[3] not in (DOUBTFUL, LIKELY))
        found = [text[at:stop] for at, stop, _, _ in sure if at == lead]
        name = next((step for step in reversed(mismatch.path) if isinstance(step, str)), "")
        place = _PLACES.get(str(mismatch.path[0]) if mismatch.path else "", Place.FIELD)
        # A form's fields are read as a query's are.
        places = (place, Place.QUERY) if len(mismatch.path) == 2 else (place,)
        if not start and any(
            self._secrets.verdict(name, text, each) is Verdict.SURE for each in places
        ):
            found.append(text)
        return list(dict.fromkeys(found))

    def _may_stand_for(self, old: str, word: str, *, is_sure: bool) -> bool:
        """Tell whether a value that nothing shows to be a credential may take this one's place."""
        if is_dummy(word) and " " not in word:
            return not (DIGEST.match(old) and self._is_doubtful(old))
        if DIGEST.match(old):
            return False
        if is_sure and self._secrets.kind_of(word) == LIKELY:
            return True
        # A blank stands under a name that took a credential, and has no verifier.
        may_be_any = old == BLANK or not self._is_strict
        if may_be_any and is_random(word, SURELY_RANDOM) and not _MORE_THAN_ONE.search(word):
            return True
        if self._is_strict or not is_sure:
            return False
        # The first release blanked any value of some parameters, and learnt any but a short word.
        is_short_word = word.isalnum() and len(word) <= 10 and (word.isalpha() or word.isdigit())
        return old == BLANK or (len(word) >= 8 and not is_short_word)


def _words_at(text: str, start: int) -> list[str]:
    """Return the values that could begin at `start`: up to each end of a word, or a whole field."""
    token = found[0] if (found := _TOKEN.match(text, start)) else ""
    ends = islice(_WORD_END.finditer(token), _MOST_WORD_ENDS)
    words = [*(token[: end.start()] for end in ends), token]
    words += [text] if not start and len(text) <= LONGEST_STAND_IN else []
    return list(dict.fromkeys(filter(None, words)))
