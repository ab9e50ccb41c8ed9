"""An MCP server on the official SDK: over stdio, or with --http on a port that it prints."""

import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("bank", log_level="WARNING")
account = {"balance": 100}


@server.tool()
def balance() -> int:
    """What the account holds."""
    return account["balance"]


@server.tool()
async def refund(amount: int, context: Context) -> str:
    """Pay an amount out."""
    await context.report_progress(1, 2)
    account["balance"] -= amount
    return f"refunded {amount}"


if "--http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.streamable_http_app(json_response="--json" in sys.argv)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
else:
    server.run()
