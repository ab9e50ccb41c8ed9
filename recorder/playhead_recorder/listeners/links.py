"""To a base-URL client all upstreams have one origin, and only the path tells them apart.

So a link or a cookie must keep to its own upstream's path, or credentials would follow it out.
"""

import re
from urllib.parse import urljoin

from playhead_core.hosts import address

# What some client or other resolves as a step up.
_CLIMBS = re.compile(r"[^?#]*?[/\\](?:\.|%2e){2}(?:[/\\?#]|$)", re.IGNORECASE)
_COOKIE_PATH = re.compile(r";\s*path\s*=\s*(?=/)", re.IGNORECASE)


def link_via_listener(link: str, url: str, listener_url: str) -> str:
    """Points a link at the listener if it is within `url`'s upstream, or else makes it whole."""
    try:
        whole = urljoin(url, link)
    except ValueError:
        return link
    path = whole.removeprefix(address(url).origin)
    if not path.startswith("/") or _CLIMBS.match(path):
        return whole
    return _root(url, listener_url) + path


def cookie_via_listener(set_cookie: str, url: str, listener_url: str) -> str:
    root = address(_root(url, listener_url)).path
    return _COOKIE_PATH.sub(lambda found: found[0] + root, set_cookie)


def _root(url: str, listener_url: str) -> str:
    upstream = address(url)
    return f"{listener_url}/{upstream.scheme}/{upstream.authority}"
