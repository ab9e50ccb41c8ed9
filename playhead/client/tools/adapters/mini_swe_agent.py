"""Hooks the commands of mini-swe-agent's local environment.

It runs `/bin/sh`, which no variable can replace. A hook here also sees a timeout as a result, so a
replay need not wait for it.
"""

import copy
import functools
import json
import os
from collections.abc import Callable
from contextlib import closing
from typing import Any

from ..announcements import run_url
from ..shell import COMMAND, EXIT, LEAVE, OUTPUT, RUN, RUN_HELD, Link

_TOOL = b"bash"


def apply(module: Any) -> None:
    environment = module.LocalEnvironment
    original = environment.execute
    if not hasattr(environment, "_check_finished"):
        raise RuntimeError("this version of mini-swe-agent is not known")

    @functools.wraps(original)
    def execute(self: Any, action: dict[str, Any], cwd: str = "", **options: Any) -> Any:
        if not (url := run_url()):
            return original(self, action, cwd, **options)
        # The last command ends the agent by an exception, which must wait until it is recorded.
        quiet = copy.copy(self)
        quiet._check_finished = lambda _: None
        variables = self.config.env | {"PLAYHEAD_TOOLS": ""}
        quiet.config = self.config.model_copy(update={"env": variables})
        folder = os.path.realpath(cwd or self.config.cwd or ".")
        with closing(Link(url)) as link:
            link.send(COMMAND, os.fsencode(folder), _TOOL, _bytes(action.get("command", "")))
            result = _result(link, lambda: original(quiet, action, cwd, **options))
        self._check_finished(result)
        return result

    environment.execute = execute


def _result(link: Link, run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    kind, payload = link.receive()
    if kind == LEAVE:
        return run()
    if kind in (RUN, RUN_HELD):
        real = run()
        more = {key: real[key] for key in real if key not in ("output", "returncode") and real[key]}
        link.send(OUTPUT, _bytes(real["output"]))
        link.send(EXIT, b"%d" % real["returncode"], json.dumps(more, default=str).encode())
        is_kept = kind == RUN
        kind, payload = link.receive()
        if is_kept:
            return real
    output = b""
    while kind == OUTPUT:
        output += payload
        kind, payload = link.receive()
    code, _, details = payload.partition(b"\0")
    result = {"output": output.decode(errors="replace"), "returncode": int(code)}
    return {"exception_info": "", **json.loads(details or "{}"), **result}


def _bytes(text: str) -> bytes:
    return str(text).encode(errors="replace")
