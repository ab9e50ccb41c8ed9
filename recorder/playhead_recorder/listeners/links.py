"""To a base-URL client every upstream has the door's origin, and only the path tells them apart.

So a link or a cookie must keep to its own upstream's path, or credentials would follow it out.
"""

import re
from urllib.parse import urljoin

from playhead_core.hosts import address

# What some client or other resolves as a step up.
_CLIMBS = re.compile(r"[^?#]*?[/\\](?:\.|%2e){2}(?:[/\\?#]|$)", re.IGNORECASE)
_COOKIE_PATH = re.compile(r";\s*path\s*=\s*(?=/)", re.IGNORECASE)


def link_at_door(link: str, url: str, door_url: str) -> str:
    """A link in the reply to `url`: at the door if it is within that upstream, or else in full."""
    try:
        whole = urljoin(url, link)
    except ValueError:
        return link
    path = whole.removeprefix(address(url).origin)
    if not path.startswith("/") or _CLIMBS.match(path):
        return whole
    return _root(url, door_url) + path


def cookie_at_door(set_cookie: str, url: str, door_url: str) -> str:
    root = address(_root(url, door_url)).path
    return _COOKIE_PATH.sub(lambda found: found[0] + root, set_cookie)


def _root(url: str, door_url: str) -> str:
    upstream = address(url)
    return f"{door_url}/{upstream.scheme}/{upstream.authority}"
