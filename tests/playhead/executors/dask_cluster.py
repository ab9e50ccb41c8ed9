"""A real Dask cluster on loopback, each part a process that a test can kill."""

import json
from contextlib import suppress
from subprocess import DEVNULL

import psutil
from distributed import Client

from tests.support.project import wait_until

_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_OPTIONS = {"program": "dask", "stdout": DEVNULL, "stderr": DEVNULL}


class Cluster:
    def __init__(self, home, workers_variables):
        """`home` is a `Project`, whose end is the cluster's."""
        self._home, self._variables = home, workers_variables
        # Its profilers would take more time than the tasks.
        home.environ |= {
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
            "DASK_TEMPORARY_DIRECTORY": str(home.folder),
        }
        self.client = None

    def connect(self):
        """To a new scheduler, if this is the first test or an earlier one ended the last."""
        if self.client:
            return
        (self._home / "at.json").unlink(missing_ok=True)
        self.scheduler = self._home.start(
            "scheduler", *_ON_LOOPBACK, "--port", 0, "--scheduler-file", "at.json", **_OPTIONS
        )
        self.address = wait_until(self._announced)
        self.client = Client(self.address, set_as_default=False)
        self.workers = []

    def disconnect(self):
        if self.client:
            self.client.close()
        self.client = None

    def has_tasks(self):
        return any(self.client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())

    def grow_to(self, size):
        while len(self.workers) < size:
            flags = (*_ON_LOOPBACK, "--no-nanny", "--nthreads", 1, "--memory-limit", 0)
            started = self._home.start(
                "worker", self.address, *flags, env=self._variables, **_OPTIONS
            )
            self.workers.append(psutil.Process(started.pid))
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))

    def kill(self, worker):
        self.workers.remove(worker)
        worker.kill()

    def offspring(self):
        return [child for each in self.workers for child in each.children(recursive=True)]

    def _announced(self):
        with suppress(OSError, ValueError):
            return json.loads((self._home / "at.json").read_text())["address"]
