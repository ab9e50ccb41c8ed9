"""An MCP server over stdio that starts at once, and can crash."""

import json
import os
import sys

balance = 100
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    match request["method"], params.get("name"):
        case "initialize", _:
            about = {"name": "till", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": about}
        case "tools/list", _:
            names = ("balance", "refund")
            result = {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in names]}
        case "tools/call", "crash":
            sys.exit(3)
        case "tools/call", tool:
            balance -= params["arguments"].get("amount", 0)
            said = {"WHO": os.environ.get("WHO")} if tool == "environment" else balance
            result = {"content": [{"type": "text", "text": json.dumps(said)}]}
        case _:
            result = {}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
