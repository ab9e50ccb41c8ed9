"""The official MCP client with OAuth, and nothing stored: it logs in whenever it is asked to."""

import asyncio
import sys
from urllib.parse import parse_qs, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata


class Forgetful:
    async def get_tokens(self):
        return None

    async def set_tokens(self, tokens):
        pass

    get_client_info, set_client_info = get_tokens, set_tokens


async def main():
    states = []

    async def open_browser(url):
        print("logging in")
        states.append(parse_qs(urlsplit(url).query)["state"][0])

    async def come_back():
        return AuthorizationCodeResult(code="code-1", state=states[-1])

    metadata = OAuthClientMetadata(redirect_uris=["http://127.0.0.1:1/back"])
    auth = OAuthClientProvider(sys.argv[1], metadata, Forgetful(), open_browser, come_back)
    async with (
        httpx2.AsyncClient(auth=auth) as http,
        Client(streamable_http_client(sys.argv[1], http_client=http), mode="legacy") as client,
    ):
        print([tool.name for tool in (await client.list_tools()).tools])


asyncio.run(main())
