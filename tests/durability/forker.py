"""Loads Playhead once, and forks a real `playhead` process for each order, in a few milliseconds.

An order is JSON with three file descriptors, on the socket that is this program's stdin. The arguments
are the limits on a body and on a file's growth.
"""

import json
import os
import resource
import socket
import subprocess
import sys
import traceback
from importlib import import_module

from playhead.__main__ import main
from playhead_core import limits

_PRELOADED = (
    "playhead.cli.runs",
    "playhead.engine.replay",
    "playhead.engine.replay_source",
    "playhead_recorder.tls.authority",
    "certifi",
    "ctypes",
    "playhead.project.importing",
    "playhead_analysis.calls.tool_calls",
    "playhead_recorder.listeners.dispatch",
    "playhead_recorder.tap",
    "mitmproxy.certs",
    "psutil",
)


def _become_playhead(order, streams):
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if order["mounts"]:
        _mount_privately(order["mounts"])
    if spare := order["spare_memory"]:
        with open("/proc/self/statm") as sizes:
            cap = int(sizes.read().split()[0]) * resource.getpagesize() + spare
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    os.chdir(order["folder"])
    os.environ.clear()
    os.environ.update(order["environ"])
    sys.argv = ["playhead", *order["arguments"]]
    try:
        main()
    except SystemExit as exited:
        sys.stdout.flush()
        os._exit(exited.code or 0)


def _mount_privately(script):
    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS)
    for name, text in [
        ("setgroups", "deny"),
        ("uid_map", f"0 {user} 1"),
        ("gid_map", f"0 {group} 1"),
    ]:
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    subprocess.run(["sh", "-ec", script], check=True)


def serve(orders):
    while (received := socket.recv_fds(orders, 1 << 16, 3))[0]:
        order, streams = json.loads(received[0]), received[1]
        if "wait" in order:
            _, status, usage = os.wait4(order["wait"], 0)
            answer = [os.waitstatus_to_exitcode(status), usage.ru_maxrss]
        elif not (answer := os.fork()):
            try:
                orders.close()
                _become_playhead(order, streams)
            except BaseException:
                traceback.print_exc()
            os._exit(70)
        for stream in streams:
            os.close(stream)
        orders.send(json.dumps(answer).encode())


if __name__ == "__main__":
    limits.MAX_BODY_BYTES, limits.MAX_GROWTH_BYTES = map(int, sys.argv[1:])
    for module in _PRELOADED:
        import_module(module)
    serve(socket.socket(fileno=os.dup(0)))
