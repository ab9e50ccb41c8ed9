"""Finds the run that a stdio wrapper was started under. Imports only `os`, for a quick start."""

import os

RUN_VARIABLE = "PLAYHEAD_RUN"
# Set for a server that a wrapper has started, so that no shim wraps it again.
WRAPPED_VARIABLE = "PLAYHEAD_WRAPPED"
# A run's private folder is this, the run's process id, a hyphen and a random part.
FOLDER_PREFIX = "playhead-run-"
# In that folder: the host, the port and the token, with spaces between.
LISTENER_FILE = "listener"
# Not $TMPDIR, which MCP clients strip from a server's environment.
SHARED_TEMP = "/tmp"


def named_run() -> str | None:
    """Return the folder of the run that PLAYHEAD_RUN or PATH names."""
    if folder := os.environ.get(RUN_VARIABLE):
        return folder
    markers = map(os.path.dirname, os.environ.get("PATH", "").split(os.pathsep))
    return next(
        (each for each in markers if os.path.basename(each).startswith(FOLDER_PREFIX)), None
    )


def ancestral_run() -> str | None:
    """Return the folder of the nearest run among this process's ancestors."""
    try:
        names = [name for name in os.listdir(SHARED_TEMP) if name.startswith(FOLDER_PREFIX)]
    except OSError:
        return None
    folders = {name.split("-")[2]: os.path.join(SHARED_TEMP, name) for name in names}
    pid = os.getppid() if folders else 0
    while pid:
        if (folder := folders.get(str(pid))) and os.lstat(folder).st_uid == os.getuid():
            return folder
        pid = _parent_of(pid)
    return None


def _parent_of(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            return int(status.read().rpartition(b")")[2].split()[1])
    except OSError:
        import psutil

        try:
            return psutil.Process(pid).ppid()
        except psutil.Error:
            return 0
