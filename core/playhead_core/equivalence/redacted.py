"""Imported requests whose URL another recorder redacted. They match on all that is left."""

from collections.abc import Sequence
from urllib.parse import unquote

from msgspec.structs import replace

from playhead_core.equivalence.canonical import Canonicalizer, CanonicalRequest
from playhead_core.exchange import Exchange
from playhead_core.redactions import url_pattern
from playhead_core.secrets import blank_url


class RedactedUrls:
    def __init__(self, viewer: Canonicalizer, imported: Sequence[Exchange]) -> None:
        self._viewer = viewer
        patterns = ((each, url_pattern(blank_url(each.request.url))) for each in imported)
        self._redacted = {each.seq: (each, pattern) for each, pattern in patterns if pattern}

    def __contains__(self, old: CanonicalRequest) -> bool:
        return old.seq in self._redacted

    def filled_in(self, old: CanonicalRequest, new: CanonicalRequest) -> CanonicalRequest:
        """The recorded request as if sent to the live one's URL, if it may have been."""
        if old.seq is None or old.seq not in self._redacted:
            return old
        exchange, pattern = self._redacted[old.seq]
        if not pattern.fullmatch(unquote(blank_url(new.url))):
            return old
        request = replace(exchange.request, url=new.url)
        return self._viewer.view(old.channel, request, old.at_ms, old.seq)
