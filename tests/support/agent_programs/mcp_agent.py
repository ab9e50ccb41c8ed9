"""The official MCP client. Takes a JSON list of [server, era, calls]: a URL, or a command."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.types import ElicitResult


async def show_progress(progress, total, message):
    print("progress", progress, total)


async def consent(context, params):
    print("asked", params.message)
    return ElicitResult(action="accept", content={"sure": "UNSURE" not in os.environ})


async def main():
    for server, era, calls in json.loads(sys.argv[1]):
        if isinstance(server, list):
            server = StdioServerParameters(command=server[0], args=server[1:])
        elif server.endswith("/sse"):
            server = sse_client(os.path.expandvars(server))
        async with Client(server, mode=era, elicitation_callback=consent) as client:
            print(
                client.protocol_version, [tool.name for tool in (await client.list_tools()).tools]
            )
            for tool, arguments in calls:
                result = await client.call_tool(tool, arguments, progress_callback=show_progress)
                print(json.dumps(result.content[0].text))


asyncio.run(main())
