"""Reads the greeting, in which a start-up file describes the client that it runs in.

A greeting is one line: `PREFIX` and a JSON object. It comes at the start of a connection to the
run, or of a tunnel, and the first holds for the whole connection. It is never stored or sent on.
"""

import errno
import os
import re
import socket

import msgspec
from msgspec.structs import replace

from playhead_core.hosts import Address
from playhead_recorder.listeners import sockets
from playhead_recorder.tls.client_settings import TlsSettings

PREFIX = b"PLAYHEAD-CLIENT "

# The code of each failure to connect, by how its description begins. The codes are Node's.
_FAILURES = {
    **{
        os.strerror(number): errno.errorcode[number]
        for number in (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH)
    },
    "(Name or service not known|nodename nor servname|No address associated)": "ENOTFOUND",
    "Temporary failure in name resolution": "EAI_AGAIN",
    "its certificate .*self.signed certificate in": "SELF_SIGNED_CERT_IN_CHAIN",
    "its certificate .*self.signed": "DEPTH_ZERO_SELF_SIGNED_CERT",
    "its certificate .*has expired": "CERT_HAS_EXPIRED",
    "its certificate .*mismatch": "ERR_TLS_CERT_ALTNAME_INVALID",
    "its certificate": "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
}


class Greeting(msgspec.Struct, frozen=True):
    tls: TlsSettings = TlsSettings()
    # Whether the client turns the reply that `failure_reply` makes into an error of its own.
    raises_failures: bool = False

    def for_host(self, host: str) -> "Greeting":
        """Drop a server name that is the host's own, so that usual clients share connections."""
        if self.tls.server_name != host:
            return self
        return replace(self, tls=replace(self.tls, server_name=None))


async def read(connection: socket.socket) -> tuple[Greeting | None, bytes]:
    """Take any greeting from a connection, and peek at what follows it."""
    if not (first_bytes := await sockets.peek(connection)).startswith(PREFIX):
        return None, first_bytes
    return parse(await sockets.read_until(connection, b"\n")), await sockets.peek(connection)


def parse(line: bytes) -> Greeting:
    try:
        return msgspec.json.decode(line.removeprefix(PREFIX), type=Greeting)
    except msgspec.DecodeError:
        raise ConnectionAbortedError from None


def failure_reply(target: Address, cause: str) -> bytes:
    """Return the reply that names a failure to connect, or nothing if the cause is another."""
    code = next((code for start, code in _FAILURES.items() if re.match(start, cause)), None)
    status = f"502 playhead:{code} {target.host} {target.port}"
    head = f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    return head.encode() if code else b""
