"""What must exist before an agent starts: the port, the token, the CA and a private folder."""

import copy
import hmac
import os
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playhead_core.errors import PlayheadError
from playhead_recorder.stdio import discovery
from playhead_recorder.tls.authority import Authority
from playhead_recorder.tls.trust import trusted_certificates

PLAYHEAD = f"{shlex.quote(sys.executable)} -P -m playhead"

_LASTING_PREFIX = "playhead-site-"


class ListenOptions(NamedTuple):
    """Where the listeners are. By default, any free port and a new token."""

    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = None


class ProxyEndpoint:
    """Connections wait in the backlog until the listeners open, so the agent can start first."""

    def __init__(
        self, environ: Mapping[str, str], listening: ListenOptions, *, is_run: bool = True
    ) -> None:
        """A endpoint that is no run's is there to be `lent`, and wrappers do not find it."""
        trusted = trusted_certificates(environ)
        self.token = listening.token or os.urandom(16).hex()
        try:
            self.socket = socket.create_server(listening[:2], backlog=socket.SOMAXCONN)
        except OSError as error:
            cause = (
                os.strerror(error.errno) if error.errno and error.errno > 0 else "no such IPv4 host"
            )
            raise PlayheadError(
                f"cannot listen on {listening.host}:{listening.port}: {cause}"
            ) from None
        host, port = self.socket.getsockname()
        self.host: str = ListenOptions().host if host == "0.0.0.0" else host
        self.port: int = port
        self.folder = _private_folder(discovery.FOLDER_PREFIX if is_run else _LASTING_PREFIX)
        # The run's CA and all that the user trusted, since a CA variable replaces the defaults.
        self.bundle = self.folder / "bundle.pem"
        self.authority = Authority(self.folder)
        try:
            self.trust(trusted)
            self._furnish()
        except OSError:
            self.close()
            raise

    @contextmanager
    def for_run(self) -> Iterator["ProxyEndpoint"]:
        """The same port and CA for one run of many, under a token and a folder of its own."""
        endpoint = copy.copy(self)
        endpoint.token = f"{self.token}.{os.urandom(4).hex()}"
        endpoint.folder = _private_folder(discovery.FOLDER_PREFIX)
        try:
            endpoint._furnish()
            yield endpoint
        finally:
            shutil.rmtree(endpoint.folder, ignore_errors=True)

    def admits(self, token: bytes) -> bool:
        """Its own token, and those that it was lent under."""
        own = self.token.encode()
        return any(hmac.compare_digest(each, own) for each in (token, token.partition(b".")[0]))

    def trust(self, certificates: bytes) -> None:
        self.trusted = certificates
        self.bundle.write_bytes(self.authority.certificate_pem + certificates)

    @property
    def programs(self) -> Path:
        """First on the agent's PATH, where it also marks the run for wrappers."""
        return self.folder / "bin"

    @property
    def base_url(self) -> str:
        """The base-URL listener. Append `/SCHEME/HOST/PATH` to reach any upstream."""
        return f"http://{self.host}:{self.port}/{self.token}"

    @property
    def proxy_url(self) -> str:
        return f"http://playhead:{self.token}@{self.host}:{self.port}"

    def add_program(self, name: str, script: str) -> None:
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o700)

    def close(self) -> None:
        self.socket.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _furnish(self) -> None:
        (self.folder / discovery.LISTENER_FILE).write_text(
            f"{self.host} {self.port} {self.token}\n"
        )
        self.programs.mkdir()
        self.add_program("playhead", f'exec {PLAYHEAD} "$@"')


def _private_folder(prefix: str) -> Path:
    parent = discovery.SHARED_TEMP if os.access(discovery.SHARED_TEMP, os.W_OK) else None
    return Path(tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-", dir=parent))
