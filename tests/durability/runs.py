"""Forked `playhead` processes. Their agent only waits, and the test makes its calls for it."""

import base64
import http.client
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from playhead_core.limits import MAX_BODY_BYTES, MAX_GROWTH_BYTES
from tests.support.project import DEADLINE_SECONDS, ROOT

WAITING_AGENT = ["sh", "-c", 'echo "$PLAYHEAD_URL" "$PLAYHEAD_RUN"; read code; exit "${code:-0}"']


def scaled(usual, full):
    """`make stress` asks for the full count."""
    return full if os.environ.get("STRESS") else usual


# Filling the true limits takes seconds each time, so `make test` has them in miniature.
BODY_BYTES, GROWTH_BYTES = (limit // scaled(16, 1) for limit in (MAX_BODY_BYTES, MAX_GROWTH_BYTES))


class Forker:
    def __init__(self):
        self._orders, its_end = socket.socketpair()
        self._orders.settimeout(scaled(1, 10) * DEADLINE_SECONDS)
        command = [
            sys.executable,
            "-m",
            "tests.durability.forker",
            f"{BODY_BYTES}",
            f"{GROWTH_BYTES}",
        ]
        with its_end:
            self._process = subprocess.Popen(
                command, stdin=its_end, cwd=ROOT, env={"LANG": "C.UTF-8"}
            )

    def ask(self, order, streams=()):
        socket.send_fds(self._orders, [json.dumps(order).encode()], streams)
        return json.loads(self._orders.recv(4096))

    def close(self):
        self._orders.close()
        self._process.kill()
        self._process.wait()


class Runs:
    def __init__(self, forker, project):
        self._forker, self._project, self._started = forker, project, []

    def start(self, *arguments, env=None, mounts=None, spare_memory=None):
        """`mounts` is a script, run in a mount namespace that only this process sees."""
        order = {
            "arguments": [str(each) for each in arguments],
            "folder": str(self._project.folder),
            "environ": self._project.environ | (env or {}),
            "mounts": mounts,
            "spare_memory": spare_memory,
        }
        self._started.append(run := Run(self._forker, order))
        return run

    def record(self, *flags, name="run", **options):
        flags = ("--capture", "localhost", *flags)
        return self.start("record", name, *flags, "--", *WAITING_AGENT, **options).meet_agent()

    def replay(self, *flags, name="run", **options):
        return self.start("replay", name, *flags, "--", *WAITING_AGENT, **options).meet_agent()

    def serve(self, *flags, **options):
        run = self.start("serve", "run", "--record", "--capture", "localhost", *flags, **options)
        exported = {}
        while "PATH" not in exported:
            name, _, exported[name] = shlex.split(run.stdout.readline())[1].partition("=")
        return run.find_at(exported["PLAYHEAD_URL"], exported["PLAYHEAD_RUN"])

    def close(self):
        for run in self._started:
            if run.code is None:
                run.kill()


class Run:
    def __init__(self, forker, order):
        (its_stdin, stdin), (stdout, its_stdout) = os.pipe(), os.pipe()
        self._stderr, self._stderr_path = tempfile.mkstemp(dir=Path(order["folder"]).parent)
        self._forker, self.code = forker, None
        self.pid = forker.ask(order, [its_stdin, its_stdout, self._stderr])
        for descriptor in (its_stdin, its_stdout, self._stderr):
            os.close(descriptor)
        self.stdin, self.stdout = os.fdopen(stdin, "w"), os.fdopen(stdout)

    @property
    def said(self):
        return Path(self._stderr_path).read_text()

    def meet_agent(self):
        line = self.stdout.readline()
        assert line, self.said
        return self.find_at(*line.split())

    def find_at(self, url, folder):
        listener = urlsplit(url)
        self.url, self.folder, self.token = url, Path(folder), listener.path[1:]
        self.address = (listener.hostname, listener.port)
        credentials = base64.b64encode(f"playhead:{self.token}".encode()).decode()
        self.proxy_login = {"Proxy-Authorization": f"Basic {credentials}"}
        return self

    def via_listener(self, url):
        return f"{self.url}/{url.replace('://', '/', 1)}"

    def send(self, url, body=None, headers=None):
        """By the base-URL listener. Returns the connection, with its reply unread."""
        connection = http.client.HTTPConnection(*self.address, timeout=DEADLINE_SECONDS)
        method, path = "GET" if body is None else "POST", urlsplit(self.via_listener(url))
        connection.request(
            method, path._replace(scheme="", netloc="").geturl(), body, headers or {}
        )
        return connection

    def fetch(self, *arguments):
        with closing(self.send(*arguments)) as connection:
            response = connection.getresponse()
            return response.status, response.read()

    def wrapper_sides(self):
        """The stdio listener's two connections, for a test that plays the MCP client and its server."""
        sides, subject = [], "server"
        for side in ("client", "server"):
            sides.append(connection := socket.create_connection(self.address, DEADLINE_SECONDS))
            connection.sendall(f"STDIO {self.token} {side} {subject}\n".encode())
            subject = connection.makefile("rb", 0).readline().decode().split()[-1]
        return sides

    def finish(self, code=0):
        """Let the agent exit. Returns what Playhead said."""
        self._reap()
        assert self.code == code, self.said
        assert "Traceback" not in self.said, self.said
        return self.said

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        self._reap()

    def _reap(self):
        self.stdin.close()
        self.code, peak_kib = self._forker.ask({"wait": self.pid})
        self.peak_bytes = peak_kib * 1024
        self.stdout.close()
