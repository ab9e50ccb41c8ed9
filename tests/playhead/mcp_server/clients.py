"""The SDK's client, for tests that are not async."""

import json
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client


class Caller:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __call__(self, tool, /, **arguments):
        """The client holds the result to the tool's output schema."""
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        assert len(result.content[0].text.encode()) < 40_000
        return result.structured_content

    def refusal(self, tool, /, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error, result.structured_content
        return result.content[0].text

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def every_page(self, tool, /, **arguments):
        offset = 0
        while offset is not None:
            yield (page := self(tool, **arguments, offset=offset))
            offset = page["next_offset"]


@contextmanager
def connected(server):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):
        yield Caller(portal, client)
