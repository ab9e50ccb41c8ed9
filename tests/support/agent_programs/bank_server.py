"""An MCP server on the official SDK: over stdio, or with --http on a port that it prints."""

# An MCP client strips the variable that leads to `sitecustomize`.
# ruff: noqa: E402
import forking

forking.hand_over()

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("bank", log_level="WARNING")
account = {"balance": 70 if "--poorer" in sys.argv else 100}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def balance() -> int:
    """What the account holds."""
    return account["balance"]


@server.tool()
async def refund(amount: int, context: Context) -> str:
    """Pay an amount out."""
    await context.report_progress(1, 2)
    account["balance"] -= amount
    return f"refunded {amount}"


class Consent(BaseModel):
    sure: bool


def ask_consent() -> Elicit[Consent]:
    return Elicit("Close the account?", Consent)


if "--close" in sys.argv:

    @server.tool()
    def close_account(consent: Annotated[Consent, Resolve(ask_consent)]) -> str:
        """Asks first: by a request of its own in one era, and by a second round in the other."""
        return "closed" if consent.sure else "kept"


if "--http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.sse_app() if "--sse" in sys.argv else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
else:
    server.run()
