"""Keeps placeholders and dummy credentials from being sent to a live upstream."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from playhead_core.errors import PlaceholderError
from playhead_core.exchange import Headers, body_bytes
from playhead_core.hosts import address
from playhead_core.secrets import DUMMY_KEY, holds_placeholder
from playhead_core.source import Call
from playhead_recorder.routing import Bypass, Router

# The second is the signature of a dummy login's ID token.
_DUMMY = re.compile(DUMMY_KEY.encode() + b"|" + base64.b64encode(DUMMY_KEY.encode()).rstrip(b"="))
# A placeholder that ends the value of a form's field, a JSON string or an XML element.
_AS_VALUE = re.compile(rb'__scrubbed_\w{1,32}+(?=["&<]|\r\n--|\s*+\Z)')

_SCRUBBED_IN_REPLAY = (
    "a placeholder for a secret that was scrubbed from the cassette. Let the call that gave out "
    "the secret go live too, or record again"
)
_SCRUBBED_EARLIER = (
    "a placeholder for a scrubbed secret. The agent may have kept it from a replay: delete its "
    "stored login or cache"
)
_DUMMY_IN_REPLAY = (
    "the dummy that a replay gives in place of a key or a login. Give this run the real key or "
    "login, or record again"
)


class LiveGuard:
    """Checks each call just before it is sent to its upstream."""

    def __init__(self, router: Router) -> None:
        self._router = router

    def check(self, call: Call) -> None:
        """Raise `PlaceholderError` if the call holds something that stands for a credential."""
        if call.traits.is_model:
            # Model APIs set cookies for their firewalls, and answer as well without them.
            call.raw_headers = _without_scrubbed_cookies(call.raw_headers)
        for place, data in self._places(call):
            if holds_placeholder(data):
                what = _SCRUBBED_IN_REPLAY if self._router.replaying else _SCRUBBED_EARLIER
            elif self._refuses_dummy(call) and _DUMMY.search(data):
                what = _DUMMY_IN_REPLAY
            else:
                continue
            where = call.request.named_server or address(call.request.url).authority
            raise PlaceholderError(f"refused to send a call to {where}: its {place} holds {what}.")

    def _places(self, call: Call) -> Iterator[tuple[str, bytes]]:
        """Yield the name and the bytes of each part of a call that could hold a credential."""
        yield "URL", call.request.url.encode(errors="replace")
        for name, value in call.raw_headers:
            yield f"{name} header", value.encode(errors="replace")
            if value[:6].lower() == "basic ":
                with suppress(ValueError):
                    yield f"{name} header", base64.b64decode(value[6:])
        # A recording gives out no placeholder, so one in a prompt or a tool's call is only text.
        if self._router.replaying or call.traits.is_web:
            is_encoded = any(name.lower() == "content-encoding" for name, _ in call.raw_headers)
            body = body_bytes(call.request.body) if is_encoded else call.raw_body
            yield "body", body if self._router.replaying else b" ".join(_AS_VALUE.findall(body))

    def _refuses_dummy(self, call: Call) -> bool:
        """Tell whether the dummy key is refused. Local servers often accept any key."""
        if not self._router.replaying:
            return False
        is_local = call.request.named_server or address(call.request.url).is_loopback
        return not is_local or any(how is Bypass.LOGGED_IN for how, _ in self._router.bypassed)


def _without_scrubbed_cookies(headers: Headers) -> Headers:
    kept = []
    for name, value in headers:
        if name.lower() == "cookie":
            cookies = value.encode(errors="surrogateescape").split(b";")
            real = b";".join(each for each in cookies if not holds_placeholder(each))
            if not (value := real.decode(errors="surrogateescape").strip()):
                continue
        kept.append((name, value))
    return kept
