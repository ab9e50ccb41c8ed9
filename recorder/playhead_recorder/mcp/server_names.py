"""Which MCP server a request is for, by the names in a run's set-up."""

from playhead_core.exchange import Request
from playhead_core.hosts import address
from playhead_core.run_info import Setup


def mock_url(name: str) -> str:
    """A mock's upstream. It is the same in every run, and no such host can exist."""
    return f"http://mock.invalid/{name}"


class ServerNames:
    def __init__(self, setup: Setup) -> None:
        urls = [*setup.mcp_urls.items(), *((name, mock_url(name)) for name in setup.mocks)]
        # Where two names share a URL, the mock's comes last and wins.
        urls.sort(key=lambda named: named[0] in setup.mocks)
        self._by_url = {_place(url): name for name, url in urls}

    def of(self, request: Request) -> str | None:
        return request.stdio_server or self._by_url.get(_place(request.url))


def _place(url: str) -> str:
    target = address(url)
    return target.origin + target.path.rstrip("/")
