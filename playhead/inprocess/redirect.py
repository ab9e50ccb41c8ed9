"""The way to the listeners for a client in this process, whatever variables it was made under."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from playhead.inprocess.own_traffic import is_playheads_own
from playhead_core.hosts import Address, address
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.routing import Router

# How the credentials of every run begin: the user name, in base64.
_OF_ANY_RUN = "Basic " + base64.b64encode(b"playhead:").decode()


class ClientRedirect:
    def __init__(self, site: ProxyEndpoint, router: Router) -> None:
        self.site = site
        self.credentials = "Basic " + base64.b64encode(f"playhead:{site.token}".encode()).decode()
        self._router = router
        lasting_part = re.escape(site.base_url.rpartition(".")[0])
        self._any_base_url = re.compile(rf"\A{lasting_part}\.\w+")

    def takes(self, url: str, proxy_headers: Iterable[object] = ()) -> bool:
        """A host that is passed whole is left to the client, with its own TLS settings.

        Not so if the values of its `proxy_headers` show that its proxy is an earlier run's.
        """
        target = address(url)
        if is_playheads_own() or target.scheme not in ("http", "https", "ws", "wss"):
            return False
        if self.is_listener(target) or not self._router.passes_unopened(target):
            return True
        given = " ".join(map(str, proxy_headers))
        return _OF_ANY_RUN in given and self.credentials not in given

    def is_listener(self, target: Address) -> bool:
        return (target.host, target.port) == (self.site.host, self.site.port)

    def renewed(self, url: str) -> str:
        """A client that was made in an earlier run has that run's token in its base URL."""
        return self._any_base_url.sub(self.site.base_url, url)


@contextmanager
def wrapping(owner: object, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """For the length of a block, calls of a function go to `wrapper(original, *arguments)`."""
    original, is_own, is_on = getattr(owner, name), name in vars(owner), True

    def replacement(*arguments: Any, **options: Any) -> Any:
        if is_on:
            return wrapper(original, *arguments, **options)
        return original(*arguments, **options)

    setattr(owner, name, replacement)
    try:
        yield
    finally:
        is_on = False
        # A patch that the user has laid over this one may outlast it, as a fixture's does.
        if vars(owner).get(name) is replacement:
            if is_own:
                setattr(owner, name, original)
            else:
                delattr(owner, name)
