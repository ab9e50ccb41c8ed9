"""Scrubs a URL and headers, whose names and values need no searching for."""

import base64
import re
from contextlib import suppress
from functools import partial
from urllib.parse import unquote, unquote_plus

from playhead_core.exchange import Headers
from playhead_core.secrets.known import DOUBTFUL, LIKELY, Secrets
from playhead_core.secrets.placeholders import BLANK, DUMMY_KEY
from playhead_core.secrets.recogniser import Naming, Place, Verdict, naming
from playhead_core.secrets.values import is_dummy, is_random
from playhead_core.streams.editing import edit_text

_USER_INFO = re.compile(r"(?<=://)[^/?#]*@(?=[^/?#]+(?:[/?#]|$))")
_QUERY_PAIR = re.compile(r"(?<=[?&#])([^=&#?]+)=([^&#]+)")
_COOKIE = re.compile(r"(?:^|(?<=;))([^=;]*)=(\"?)([^;\"]+)")


def without_user(url: str) -> str:
    """Return the URL without its user and password."""
    return _USER_INFO.sub("", url, count=1)


def scrub_url(url: str, secrets: Secrets) -> str:
    if user_info := _USER_INFO.search(url):
        user, _, password = unquote(user_info[0][:-1]).partition(":")
        secrets.count(password or user, "URL credential")
        for value in (password, user):
            if is_random(value) or (value != user and re.search(r"[^A-Za-z_ .-]", value)):
                secrets.learn(value, "URL credential")
    url = _QUERY_PAIR.sub(partial(_parameter, secrets), without_user(url))
    return secrets.scrub_text(url, Place.QUERY)


def scrub_headers(headers: Headers, secrets: Secrets, place: Place) -> Headers:
    """Scrub the headers of a request or of a reply, as `place` says."""
    hidden = [(name, _header(name, value, secrets, place)) for name, value in headers]
    rest = "\n".join([value for name, value in hidden if not name.endswith("cookie")])
    find = secrets.finder_for([rest], Place.TEXT)
    return [
        (name, edit_text(value, find) if find and not name.endswith("cookie") else value)
        for name, value in hidden
    ]


def _parameter(secrets: Secrets, pair: re.Match[str]) -> str:
    name, value = map(unquote_plus, pair.groups())
    if not (named := naming(name, Place.QUERY)):
        return pair[0]
    verdict = secrets.verdict(name, value, Place.QUERY)
    # A dummy is blanked too, so that what was recorded with one replays with a real key.
    is_stand_in = named is Naming.SECRET and is_dummy(value)
    if verdict is Verdict.SURE or is_stand_in or secrets.is_known(value):
        return f"{pair[1]}={_blank(value, 'URL credential', secrets)}"
    kind = secrets.kind_of(value) or DOUBTFUL
    return f"{pair[1]}={secrets.placeholder(value, kind)}" if verdict else pair[0]


def _header(name: str, value: str, secrets: Secrets, place: Place) -> str:
    if name in ("cookie", "set-cookie"):
        value = _COOKIE.sub(partial(_cookie, secrets), value, count=name == "set-cookie")
        return secrets.scrub_text(value, None)
    if name.startswith("mcp-param-"):
        # A copy of an argument in the body, perhaps in base64, where no secret would be seen.
        return BLANK
    if not naming(name, place):
        return scrub_url(value, secrets) if name in ("location", "referer") else value
    scheme, _, credential = value.rpartition(" ")
    verdict = secrets.verdict(name, credential, place)
    if verdict < Verdict.LIKELY:
        return secrets.placeholder(value, DOUBTFUL) if verdict else value
    if verdict is Verdict.LIKELY and not (scheme or is_dummy(value)):
        secrets.learn(value, LIKELY)
        if not secrets.is_known(value):
            return secrets.placeholder(value, LIKELY)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(credential).decode().partition(":")
            if password != user:
                secrets.learn(password or user, "header credential")
    # AWS signs each request anew, so there is nothing in that to learn.
    if credential.startswith("Signature="):
        secrets.count(scheme, "header credential")
        return BLANK
    return _blank(credential, "header credential", secrets)


def _cookie(secrets: Secrets, pair: re.Match[str]) -> str:
    """Hide a cookie's value. None is learnt: a server may set a new one with each reply."""
    name, quote, value = pair.groups()
    verdict = secrets.verdict(name.strip(), value, Place.COOKIE)
    if verdict is Verdict.SURE:
        secrets.count(value, "cookie")
        return f"{name}={quote}{BLANK}"
    return f"{name}={quote}{secrets.placeholder(value, DOUBTFUL)}" if verdict else pair[0]


def _blank(value: str, kind: str, secrets: Secrets) -> str:
    if value != DUMMY_KEY:
        secrets.count(value, kind)
        secrets.learn(value, kind)
    return BLANK
