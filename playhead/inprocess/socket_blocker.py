"""Stops connections that go around the listeners, so that a replay cannot go live by accident."""

import socket
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakSet

from playhead.inprocess.clients import ClientRedirect
from playhead.inprocess.patching import is_playheads_own, wrapping
from playhead_core.hosts import Address, address
from playhead_core.protocols import providers
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.routing import Bypass

type _Original = Callable[..., Any]

_WEB_PORTS = (80, 443)


class SocketBlocker:
    """Patches sockets to see where each connection goes."""

    def __init__(
        self, redirect: ClientRedirect | None, pipeline: Pipeline, upstreams: Iterable[str]
    ) -> None:
        """`upstreams` are the URLs whose traffic belongs in the cassette, even on loopback."""
        self._redirect = redirect
        self._pipeline = pipeline
        self._local_ports = local_ports(upstreams)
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

    def check(self, host: str, port: int, *, is_new: bool) -> None:
        """Stop or warn of a connection. One that is older than the run counts only on web ports."""
        target = Address("", self._names.get(host, host), port)
        if is_playheads_own() or (
            self._redirect and self._redirect.is_listener(Address("", host, port))
        ):
            return
        if target.is_loopback or Address("", host, port).is_loopback:
            if port not in self._local_ports and not providers.provider_at(target):
                return
        elif not is_new and port not in _WEB_PORTS:
            return
        router, where = self._pipeline.router, f"{target.host}:{port}"
        if router.passes_unopened(target):
            if is_new:
                router.bypassed[Bypass.PASSED, where] += 1
        elif router.replaying:
            self._pipeline.refuse(message := self._why_stopped(where, target.host))
            raise PermissionError(f"playhead: {message}")
        else:
            self._pipeline.warn(
                f"a connection to {where} went around the cassette. It is not recorded, and a "
                f"replay will stop it unless it is given pass_=[{target.host!r}]."
            )

    def _why_stopped(self, where: str, host: str) -> str:
        return (
            f"stopped a connection to {where} that went around the cassette. If its client "
            "speaks HTTP, make it inside the block and let it obey HTTPS_PROXY. If it is no "
            f"part of the agent, give pass_=[{host!r}]."
        )

    def _look_up(self, original: _Original, host: Any, *rest: Any, **options: Any) -> Any:
        found = original(host, *rest, **options)
        if host:
            name = host.decode() if isinstance(host, bytes) else host
            self._names.update((peer[0], name) for *_, peer in found if peer[0] != name)
        return found

    def _accept(self, original: _Original, listener: socket.socket) -> Any:
        connection, peer = original(listener)
        self._cleared.add(connection)
        return connection, peer

    def _connect(self, original: _Original, connection: socket.socket, peer: Any) -> Any:
        if _is_tcp(connection):
            self.check(*peer[:2], is_new=True)
        return original(connection, peer)

    def _send(
        self, original: _Original, connection: socket.socket, *rest: Any, **options: Any
    ) -> Any:
        if connection not in self._cleared and (peer := _peer_of(connection)):
            self.check(*peer[:2], is_new=False)
            self._cleared.add(connection)
        return original(connection, *rest, **options)


def local_ports(urls: Iterable[str]) -> set[int]:
    return {each.port for each in map(address, urls) if each.is_loopback}


def _is_tcp(connection: socket.socket) -> bool:
    is_internet = connection.family in (socket.AF_INET, socket.AF_INET6)
    return is_internet and connection.type == socket.SOCK_STREAM


def _peer_of(connection: socket.socket) -> Any:
    try:
        return connection.getpeername() if _is_tcp(connection) else None
    except OSError:
        return None
