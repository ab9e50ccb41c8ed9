"""Serves a model on loopback while `scripts/check-install` records. A replay has none."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "refund", "arguments": '{"amount": 5}'},
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_done = asked["messages"][-1]["role"] == "tool"
        said = {"content": "Refunded."} if is_done else {"tool_calls": [CALL]}
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"object": "chat.completion", "choices": [choice]}).encode())


def pytest_configure(config):
    if config.getoption("playhead_mode"):
        server = HTTPServer(("127.0.0.1", 0), Model)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
        os.environ["OPENAI_API_KEY"] = "sk-made-up"
