"""An MCP server, over stdio or, given `streamable-http`, on port 8000."""

import sys

from mcp.server import MCPServer

server = MCPServer("warehouse", log_level="WARNING")


@server.tool()
def stock_level(item: str) -> str:
    """How many of an item are on the shelves."""
    return f"{item}: 7 in stock"


server.run(*sys.argv[1:])
