"""Looking at a new connection before deciding who gets it."""

import asyncio
import socket

_LONGEST_GREETING_BYTES = 1 << 16


async def peek(connection: socket.socket) -> bytes:
    """The bytes that are waiting, left unread. Raises `ConnectionError` if none will come."""
    loop = asyncio.get_running_loop()
    while True:
        try:
            waiting = connection.recv(4096, socket.MSG_PEEK)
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
    """Reads nothing past `end`, which belongs to the next owner of the socket."""
    taken = b""
    while not taken.endswith(end):
        if len(taken) > _LONGEST_GREETING_BYTES:
            raise ConnectionAbortedError
        ahead = taken + await peek(connection)
        stop = ahead.find(end) + len(end) if end in ahead else len(ahead)
        taken += connection.recv(stop - len(taken))
    return taken
