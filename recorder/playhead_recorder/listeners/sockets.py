"""Reads the start of a new connection, and leaves the rest for the listener that gets it."""

import asyncio
import socket

# A client may list every public authority.
_LONGEST_GREETING_BYTES = 1 << 22


async def peek(connection: socket.socket) -> bytes:
    """Wait for bytes and return them, left unread. Raises `ConnectionError` if none will come."""
    loop = asyncio.get_running_loop()
    while True:
        try:
            waiting = connection.recv(1 << 16, socket.MSG_PEEK)
        except BlockingIOError:
            readable = asyncio.Event()
            loop.add_reader(connection, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(connection)
            continue
        if not waiting:
            raise ConnectionResetError
        return waiting


async def read_until(connection: socket.socket, end: bytes) -> bytes:
    """Read up to and including `end`, and not a byte more."""
    taken = b""
    while not taken.endswith(end):
        if len(taken) > _LONGEST_GREETING_BYTES:
            raise ConnectionAbortedError
        ahead = taken + await peek(connection)
        stop = ahead.find(end) + len(end) if end in ahead else len(ahead)
        taken += connection.recv(stop - len(taken))
    return taken
