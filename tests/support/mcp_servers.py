"""Real MCP servers for the tests to run."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.preloaded import with_forks
from tests.support.project import AGENTS, ROOT

BANK = [sys.executable, str(AGENTS / "bank_server.py")]
# Speaks the protocol by hand, starts at once, and can misbehave.
BARE = ["python", "-m", "bare_server"]


@contextmanager
def bank_over_http(*flags):
    command = [*BANK, "--http", *flags]
    with subprocess.Popen(command, env=with_forks({}), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}/{'sse' if '--sse' in flags else 'mcp'}"
        finally:
            server.kill()


def time_server():
    """The reference server from PyPI, which `make test` installs in an environment of its own."""
    program = ROOT / ".venv" / "servers" / "bin" / "mcp-server-time"
    if not program.exists():
        pytest.skip("mcp-server-time is not installed: run `make test`")
    return [str(program), "--local-timezone", "UTC"]
