"""Follows the working folder through a run, and decides which command made each change.

Commands may run side by side, and the agent edits files by itself between them. A change that shows
when a command ends is that command's. One that shows when a command begins is the agent's, which
makes it again in a replay, unless something else may be running: then it is kept as an *earlier*
change of the command, and a replay makes it unless it has been made.
"""

import asyncio
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from playhead_core.run_info import Surroundings
from playhead_core.secrets import Secrets
from playhead_recorder.shell.applying import Applier, FileDiffersError
from playhead_recorder.shell.changes import Change, Describer, Fingerprints
from playhead_recorder.shell.tree import Difference, Tree

_LEAVES_A_PROCESS = re.compile(r"(?<![&<>|])&(?![&>])|\b(?:nohup|setsid|disown)\b")
# How long a change waits for that of a parallel command, which came first in the recording.
_TURN_SECONDS = 3


class WorkingFolder:
    def __init__(self, surroundings: Surroundings, secrets: Secrets) -> None:
        self.root = os.path.realpath(surroundings.working[0] if surroundings.working else ".")
        skipped = _not_the_projects(self.root, surroundings)
        fingerprints = Fingerprints(secrets, surroundings)
        self._tree = Tree(self.root, skipped)
        self._describer = Describer(secrets, fingerprints)
        self._applier = Applier(self.root, fingerprints, skipped)
        self._scanning = asyncio.Lock()
        self._applied = asyncio.Event()
        self._running = 0
        self._has_leftovers = False

    async def scan(self, *, is_quick: bool = False) -> list[Difference]:
        async with self._scanning:
            scanning = asyncio.create_task(asyncio.to_thread(self._tree.scan, is_quick=is_quick))
            try:
                return await asyncio.shield(scanning)
            except asyncio.CancelledError:
                # A thread cannot be cancelled, and what it finds would be lost.
                return await scanning

    async def begin(self, command: str) -> tuple[list[Change], list[str]]:
        """Note that a command is about to run. Return its earlier changes, and those left out."""
        differences = await self.scan(is_quick=True)
        is_alone = not (self._running or self._has_leftovers)
        self._running += 1
        self._has_leftovers |= bool(_LEAVES_A_PROCESS.search(command))
        return self._describer.describe([] if is_alone else differences)

    async def end(self) -> tuple[list[Change], list[str]]:
        """Note that a command has ended. Return its changes, and the paths that were left out."""
        differences = await self.scan()
        self._running -= 1
        return self._describer.describe(differences)

    async def apply(self, changes: Sequence[Change], *, is_shared: bool) -> None:
        """Make recorded changes. `is_shared` says that more than their command was running."""
        while changes:
            try:
                self._applier.apply(changes, may_be_made=is_shared)
            except FileDiffersError:
                if not (is_shared and await self._is_changed_soon()):
                    raise
            else:
                self._applied.set()
                self._applied = asyncio.Event()
                return

    def shown(self, folder: str) -> str:
        """Return a folder's path from the working folder, or its whole path if it is outside."""
        is_inside = f"{folder}/".startswith(self.root.rstrip("/") + "/")
        return os.path.relpath(folder, self.root) if is_inside else folder

    async def _is_changed_soon(self) -> bool:
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._applied.wait(), _TURN_SECONDS)
        return False


def _not_the_projects(root: str, surroundings: Surroundings) -> set[str]:
    """Return the paths below `root` that are the user's settings, the system's or the run's log."""
    homes = [os.path.realpath(each) for each in surroundings.home]
    others = [*homes, *surroundings.temp, tempfile.gettempdir(), "/proc", "/sys", "/dev"]
    others += [f"/proc/self/fd/{stream}" for stream in (1, 2)]
    if root in homes:
        others += [f"{root}/{name}" for name in os.listdir(root) if name.startswith(".")]
    paths = (os.path.relpath(os.path.realpath(each), root) for each in others)
    return {path for path in paths if path.partition("/")[0] not in (".", "..")}
