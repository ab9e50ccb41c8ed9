"""A stdio MCP server with one tool, which starts at once since it imports no SDK."""

import json
import sys

TOOL = {
    "name": "stock_level",
    "description": "How many of an item are on the shelves.",
    "inputSchema": {"type": "object", "properties": {"item": {"type": "string"}}},
}


def answer(method, params):
    match method:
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


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
