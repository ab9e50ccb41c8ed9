"""Tells the clients of `playhead serve` how to connect, and waits for a signal to stop."""

import shlex
import signal
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from playhead.console import say
from playhead.process.supervisor import Supervisor
from playhead_core.files import replacing
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.environment import routing_variables

_ENDING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_EXTENDED = ("PATH", "PYTHONPATH", "NODE_OPTIONS")


class UntilSignal:
    """Takes the place of an agent's process: it prints the variables, and ends on a signal."""

    def __init__(
        self, endpoint: ProxyEndpoint, variables: Mapping[str, str], env_file: Path | None
    ) -> None:
        self.exit_code: Future[int] = Future()
        signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
        threading.Thread(target=self._wait, daemon=True).start()
        self._env_file = env_file
        # The client has its own values of these, perhaps on another machine.
        shown = {name: value for name, value in variables.items() if name not in _EXTENDED}
        if env_file:
            with replacing(env_file, mode=0o600) as file:
                file.write("".join(f"{name}={value}\n" for name, value in shown.items()).encode())
        self._supervisor = Supervisor(folder=endpoint.folder, file=env_file)
        for name, value in shown.items():
            print(f"export {name}={shlex.quote(value)}")
        own = routing_variables(endpoint, {})
        for name, separator in (("PYTHONPATH", ":"), ("NODE_OPTIONS", " ")):
            print(f'export {name}={shlex.quote(own[name])}"${{{name}:+{separator}${name}}}"')
        print(f'export PATH={shlex.quote(str(endpoint.programs))}:"$PATH"', flush=True)
        where = f"{endpoint.host}:{endpoint.port}"
        say(f"serving on {where}. Give clients those variables. Ctrl-C ends it.")

    def end_all(self) -> None:
        self._supervisor.dismiss()
        if self._env_file:
            self._env_file.unlink(missing_ok=True)

    def _wait(self) -> None:
        signal.sigwait(_ENDING)
        self.exit_code.set_result(0)
