"""The way to the doors for a client in this process, whatever variables it was made under."""

import base64
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from playhead.embedded.own_traffic import is_playheads_own
from playhead_core.hosts import Address, address
from playhead_recorder.routing import Router
from playhead_recorder.site import Site


class Detour:
    def __init__(self, site: Site, router: Router) -> None:
        self.site = site
        self.credentials = "Basic " + base64.b64encode(f"playhead:{site.token}".encode()).decode()
        self._router = router
        lasting_part = re.escape(site.base_url.rpartition(".")[0])
        self._any_base_url = re.compile(rf"\A{lasting_part}\.\w+")

    def takes(self, url: str) -> bool:
        """A host that is passed whole is left to the client, with its own TLS settings."""
        target = address(url)
        if is_playheads_own() or target.scheme not in ("http", "https", "ws", "wss"):
            return False
        return self.is_door(target) or not self._router.passes_unopened(target)

    def is_door(self, target: Address) -> bool:
        return (target.host, target.port) == (self.site.host, self.site.port)

    def renewed(self, url: str) -> str:
        """A client that was made in an earlier run has that run's token in its base URL."""
        return self._any_base_url.sub(self.site.base_url, url)


def wrapping(owner: object, name: str, wrapper: Callable[..., Any]) -> AbstractContextManager[Any]:
    """For the length of a block, calls of a function go to `wrapper(original, *arguments)`."""
    original = getattr(owner, name)

    def replacement(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    return mock.patch.object(owner, name, replacement)
