"""A real MCP server over stdio, for the demo's agent."""

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("orders", log_level="WARNING")
ORDERS: dict[str, dict[str, str | float]] = {"A-1042": {"item": "teapot", "total": 24.99}}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def lookup_order(order_id: str) -> dict[str, str | float]:
    """What an order holds, and what it cost."""
    return ORDERS[order_id]


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def refund(order_id: str, amount: float) -> str:
    """Pay an amount back to the customer."""
    return f"Refunded {amount:.2f} for order {order_id}."


if __name__ == "__main__":
    server.run()
