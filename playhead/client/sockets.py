"""Stops connections that go around the listeners, so that a replay cannot go live by accident."""

import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakSet

from playhead.client.patching import Original, wrapping


class SocketBlocker:
    """Patches sockets to see where each connection goes."""

    def __init__(
        self,
        stop_reason: Callable[[Mapping[str, object]], str | None],
        listener: tuple[str, int] | None = None,
    ) -> None:
        """`stop_reason` is asked about each connection that is not to the `listener`."""
        self._stop_reason = stop_reason
        self._listener = listener
        # By IP address, since users name hosts and sockets do not.
        self._names: dict[str, str] = {}
        # The sockets whose sending needs no look: they were checked, or a server accepted them.
        self._cleared: WeakSet[socket.socket] = WeakSet()

    @contextmanager
    def on_sockets(self) -> Iterator[None]:
        with ExitStack() as patches:
            patches.enter_context(wrapping(socket, "getaddrinfo", self._look_up))
            patches.enter_context(wrapping(socket.socket, "accept", self._accept))
            for name in ("connect", "connect_ex"):
                patches.enter_context(wrapping(socket.socket, name, self._connect))
            for name in ("send", "sendall", "sendmsg"):
                patches.enter_context(wrapping(socket.socket, name, self._send))
            for name in ("send", "write"):
                patches.enter_context(wrapping(ssl.SSLSocket, name, self._send))
            yield

    def _check(self, peer: Any, *, is_new: bool) -> None:
        ip, port = peer[0].decode() if isinstance(peer[0], bytes) else peer[0], peer[1]
        if (ip, port) != self._listener:
            connection = {"host": self._names.get(ip, ip), "ip": ip, "port": port, "new": is_new}
            if reason := self._stop_reason(connection):
                raise PermissionError(reason)

    def _look_up(self, original: Original, host: Any, *rest: Any, **options: Any) -> Any:
        found = original(host, *rest, **options)
        if host:
            name = host.decode() if isinstance(host, bytes) else host
            self._names.update((peer[0], name) for *_, peer in found if peer[0] != name)
        return found

    def _accept(self, original: Original, listener: socket.socket) -> Any:
        connection, peer = original(listener)
        self._cleared.add(connection)
        return connection, peer

    def _connect(self, original: Original, connection: socket.socket, peer: Any) -> Any:
        if _is_tcp(connection):
            self._check(peer, is_new=True)
        return original(connection, peer)

    def _send(
        self, original: Original, connection: socket.socket, *rest: Any, **options: Any
    ) -> Any:
        if connection not in self._cleared and (peer := _peer_of(connection)):
            self._check(peer, is_new=False)
            self._cleared.add(connection)
        return original(connection, *rest, **options)


def _is_tcp(connection: socket.socket) -> bool:
    is_internet = connection.family in (socket.AF_INET, socket.AF_INET6)
    return is_internet and connection.type == socket.SOCK_STREAM


def _peer_of(connection: socket.socket) -> Any:
    try:
        return connection.getpeername() if _is_tcp(connection) else None
    except OSError:
        return None
