"""A stdio MCP server with one tool, which starts at once since it imports no SDK.

With `--list-changed` it speaks MCP 2026-07-28 too, and offers a subscription to its list of tools.
"""

import json
import sys

TOOL = {
    "name": "stock_level",
    "description": "How many of an item are on the shelves.",
    "inputSchema": {"type": "object", "properties": {"item": {"type": "string"}}},
}
MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
has_subscriptions = "--list-changed" in sys.argv


def answer(method, params):
    match method:
        case "server/discover" if has_subscriptions:
            capabilities = {"tools": {"listChanged": True}}
            return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": capabilities}}
        case "initialize":
            about = {"name": "stock", "version": "1"}
            agreed = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
            return {"result": agreed | {"serverInfo": about}}
        case "tools/list":
            return {"result": {"tools": [TOOL]}}
        case "tools/call":
            text = f"{params['arguments']['item']}: 7 in stock"
            return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def message_for(request):
    if has_subscriptions and request["method"] == "subscriptions/listen":
        meta = {"io.modelcontextprotocol/subscriptionId": request["id"]}
        granted = {"notifications": {"toolsListChanged": True}, "_meta": meta}
        return {"method": ACKNOWLEDGED, "params": granted}
    reply = answer(request["method"], request.get("params"))
    if has_subscriptions and "result" in reply:
        reply["result"] |= MODERN
    return {"id": request["id"], **reply}


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", **message_for(request)}), flush=True)
