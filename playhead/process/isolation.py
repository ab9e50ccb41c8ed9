"""Implements `--isolate`, with a network namespace that has only loopback."""

import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

from playhead_core.errors import PlayheadError

_SIOCSIFFLAGS = 0x8914
_UP_AND_RUNNING = 0x1 | 0x40


def leave_network() -> None:
    """Move this process and its future children into a new network namespace.

    Call it before any thread or socket exists.
    """
    if sys.platform != "linux":
        raise PlayheadError("--isolate needs Linux, for its network namespaces")
    try:
        try:
            os.unshare(os.CLONE_NEWNET)
        except PermissionError:
            _unshare_without_root()
        with socket.socket(type=socket.SOCK_DGRAM) as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
    except OSError as error:
        raise PlayheadError(
            f"--isolate cannot make a network namespace here ({error.strerror}): it needs root, or "
            "a kernel and container that allow unprivileged user namespaces"
        ) from None


def _unshare_without_root() -> None:
    if sys.platform == "linux":
        user, group = os.getuid(), os.getgid()
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
        # The same ids inside, so that the agent sees no change.
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
