"""The demo's stand-in for a provider: a local server that follows a script, and is no model."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playhead_core.jsonvalue import JsonObject
from playhead_replayer.scripted import Turn, openai_chat


def next_turn(messages: list[JsonObject]) -> Turn:
    match [message["content"] for message in messages if message["role"] == "tool"]:
        case []:
            return Turn(calls=[("lookup_order", {"order_id": "A-1042"})])
        case [order]:
            return Turn(
                calls=[("refund", {"order_id": "A-1042", "amount": json.loads(order)["total"]})]
            )
        case [*_, receipt]:
            return Turn(f"I am sorry about the teapot. {receipt}")
    raise AssertionError


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = openai_chat(next_turn(request["messages"]), request, len(request["messages"]))
        self.send_response(200)
        self.send_header("Content-Type", reply.content_type)
        self.end_headers()
        self.wfile.write(b"".join(reply.frames))

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def scripted_model() -> Iterator[str]:
    """Its base URL, for as long as it runs."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
