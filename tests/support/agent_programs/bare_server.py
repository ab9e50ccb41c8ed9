"""An MCP server over stdio, written by hand so that it starts at once and can misbehave."""

import json
import os
import sys
import time
from pathlib import Path

balance = int(Path("balance").read_text()) if Path("balance").exists() else 100
with open("server.log", "a") as log:
    print("started", os.getpid(), file=log)


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params):
    global balance
    arguments = params["arguments"]
    match params["name"]:
        case "balance":
            return balance
        case "refund":
            balance -= arguments["amount"]
            return "refunded"
        case "slow":
            token = params["_meta"]["progressToken"]
            send({"method": "notifications/progress", "params": {"progressToken": token}})
        case "noisy":
            print("Listening on stdio...", flush=True)
        case "confirm":
            send({"id": 1, "method": "elicitation/create", "params": {"message": "Sure?"}})
            return json.loads(sys.stdin.readline())["result"]["action"]
        case "environment":
            return {name: os.environ.get(name) for name in arguments["names"]}
        case "sleep":
            time.sleep(arguments["seconds"])
        case "crash":
            sys.exit(3)
    return arguments


initialized = False
for line in sys.stdin:
    request = json.loads(line)
    with open("server.log", "a") as log:
        print(request.get("method"), file=log)
    match request.get("method"):
        case "initialize":
            result = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "bare"}}
        case "notifications/initialized":
            initialized = True
            continue
        case "tools/list":
            result = {
                "tools": [{"name": name, "inputSchema": {}} for name in ("balance", "refund")]
            }
        case "tools/call":
            assert initialized
            result = {"content": [{"type": "text", "text": json.dumps(call(request["params"]))}]}
        case _:
            result = {}
    if "id" in request:
        send({"id": request["id"], "result": result})
