"""Runs Playhead and mitmdump as proxies, each with its recording in one folder."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
from dotenv import dotenv_values

from benchmarks.load.chats import KEY
from benchmarks.load.wire import Route

MITMDUMP = Path(__file__).parents[2] / ".bench/bin/mitmdump"
# Where the authority of an HTTPS upstream is put, in the folder.
UPSTREAM_CA = "upstream.pem"
_IDLE_SECONDS = 0.2
_REPLAYING = ["server_replay_extra=kill", "server_replay_refresh=false", "keepserving=true"]


class Cost:
    """A proxy's CPU time, which is filled in once it has exited."""

    # From its start to its exit.
    cpu_seconds = 0.0
    # The part of that before it was ready for the first request.
    startup_cpu_seconds = 0.0


class Running(NamedTuple):
    route: Route
    cost: Cost


@asynccontextmanager
async def playhead(folder: Path, origin: str, *, record: bool) -> AsyncIterator[Running]:
    """Run `playhead serve`, as a proxy if the origin is HTTPS, and else behind a base URL."""
    port, is_https = _free_port(), origin.startswith("https")
    command = [sys.executable, "-m", "playhead", "serve", "run", "--port", str(port)]
    command += ["--via", "proxy" if is_https else "base-url", "--env-file", "proxy.env"]
    command += ["--summary", "summary.json", *(["--record"] if record else [])]
    environ = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{origin}/v1"}
    environ |= {"SSL_CERT_FILE": str(folder / UPSTREAM_CA)} if is_https else {}
    async with _process(command, folder, environ, port) as cost:
        listener = dotenv_values(folder / "proxy.env")
        tunnel = (listener["HTTPS_PROXY"], listener["SSL_CERT_FILE"]) if is_https else ()
        yield Running(Route(listener["OPENAI_BASE_URL"], *tunnel), cost)
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["exchanges"] == summary["live" if record else "hits"] > 0, summary
    assert summary["scrubbed"], summary


@asynccontextmanager
async def mitmdump(
    folder: Path, origin: str, *, record: bool, streaming: bool = False
) -> AsyncIterator[Running]:
    """Run mitmdump, as a forward proxy if the origin is HTTPS, and else as a reverse one."""
    port, is_https = _free_port(), origin.startswith("https")
    command = [str(MITMDUMP), "--quiet", "--listen-host", "127.0.0.1", "--listen-port", str(port)]
    command += ["--mode", "regular" if is_https else f"reverse:{origin}"]
    command += ["-w" if record else "--server-replay", "run.flows"]
    options = [f"confdir={folder}", "connection_strategy=lazy", "upstream_cert=false"]
    options += [f"ssl_verify_upstream_trusted_ca={UPSTREAM_CA}"] if is_https else []
    options += [] if record else _REPLAYING
    options += ["stream_large_bodies=1", "store_streamed_bodies=true"] if streaming else []
    command += [word for option in options for word in ("--set", option)]
    own = f"http://127.0.0.1:{port}"
    authority = str(folder / "mitmproxy-ca-cert.pem")
    async with _process(command, folder, {}, port) as cost:
        yield Running(
            Route(f"{origin}/v1", own, authority) if is_https else Route(f"{own}/v1"), cost
        )
    assert (folder / "run.flows").stat().st_size


@asynccontextmanager
async def _process(
    command: list[str], folder: Path, environ: dict[str, str], port: int
) -> AsyncIterator[Cost]:
    log, cost = folder / "log", Cost()
    with log.open("w") as output:
        environ = {"PATH": os.defpath, "HOME": str(folder), **environ}
        process = psutil.Popen(
            command, cwd=folder, env=environ, stdout=output, stderr=subprocess.STDOUT
        )
    try:
        cost.startup_cpu_seconds = await _until_idle(process, port, log)
        yield cost
        process.send_signal(signal.SIGTERM)
        _, status, usage = await asyncio.to_thread(os.wait4, process.pid, 0)
        assert not status, f"wait status {status}: {log.read_text()}"
        cost.cpu_seconds = usage.ru_utime + usage.ru_stime
    finally:
        if process.poll() is None:
            process.kill()
            process.wait()


async def _until_idle(process: psutil.Popen, port: int, log: Path) -> float:
    """Wait until it listens and has done its loading. Returns the CPU seconds used by then."""
    before = None
    while True:
        await asyncio.sleep(_IDLE_SECONDS)
        assert process.poll() is None, await asyncio.to_thread(log.read_text)
        used = sum(process.cpu_times()[:2])
        if used == before and any(each.laddr.port == port for each in process.net_connections()):
            return used
        before = used


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
