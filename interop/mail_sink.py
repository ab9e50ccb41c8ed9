"""An SMTP server that keeps what it is sent. In a case's own network its port is free."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import StreamRequestHandler, ThreadingTCPServer

_PORT = 1025


@contextmanager
def mail_sink() -> Iterator[list[str]]:
    """Yield the list to which each message is added."""
    messages: list[str] = []

    class Session(StreamRequestHandler):
        def handle(self) -> None:
            self.wfile.write(b"220 sink\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    messages.append(b"".join(iter(self.rfile.readline, b".\r\n")).decode())
                self.wfile.write(b"221 bye\r\n" if line[:4].upper() == b"QUIT" else b"250 ok\r\n")

    with ThreadingTCPServer(("127.0.0.1", _PORT), Session) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield messages
        finally:
            server.shutdown()
