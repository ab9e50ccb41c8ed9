"""Marked tests on `playhead-client`, beside frameworks whose packages conflict with Playhead's."""

import shutil
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

from interop.case import Case
from interop.installs import CACHE
from interop.model_apis import FAKE_KEY, calling
from interop.stage import PROGRAMS, Stage
from tests.support import project


def _install_client(stage: Stage, pins: str) -> Path:
    """Install the client's wheel over a framework and pytest, and return the programs' folder.

    The environment sees theirs by a `.pth` file, so that the cached ones stay as they are.
    """
    venv.create(folder := stage.folder / "environment", symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    theirs = [each for name in (pins, "pytest") for each in (CACHE / name).glob("lib/*/site-*")]
    (packages / "theirs.pth").write_text("\n".join(map(str, theirs)))
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", stage.folder]
    subprocess.run(build, cwd=project.ROOT / "client", check=True)

    def pip(*words: str | Path) -> set[str]:
        command = [folder / "bin" / "python", "-m", "pip", "--disable-pip-version-check", *words]
        return set(subprocess.check_output(command, cwd=folder, text=True).splitlines())

    before = pip("freeze")
    pip("install", "--no-index", *stage.folder.glob("*.whl"))
    changed = [each.partition(" ")[0] for each in before ^ pip("freeze")]
    assert changed == ["playhead-client"], f"these packages changed: {changed}"
    return folder / "bin"


def _marked_test(stage: Stage, pins: str) -> str:
    programs, name = _install_client(stage, pins), f"test_{pins.replace('-', '_')}.py"
    stage.copy_in(PROGRAMS / "marked" / name, PROGRAMS / "stock_server.py")
    here, there = stage.desks
    for desk in stage.desks:
        desk.environ["PATH"] = f"{programs}:{desk.environ['PATH']}"
    pytest = ("-m", "pytest", "-q")
    with stage.upstream(calling(("stock_level", {"item": "teapot"}))):
        key = {"OPENAI_API_KEY": FAKE_KEY}
        here.run(*pytest, "--playhead-mode=once", program="python", env=key)
    shutil.copytree(here / "cassettes", there / "cassettes")
    (there / "stock_server.py").write_text("raise SystemExit('a replay starts no server')")
    there.run(*pytest, program="python", env={})
    [stage.cassette] = (here / "cassettes").rglob("*.cassette")
    return stage.check_calls(2, ["stock_level"]) + "; no other package changed"


CASES = [
    Case(
        f"client-{pins}",
        f"`playhead-client` beside {title}",
        pins,
        [pins, "pytest"],
        listener,
        partial(_marked_test, pins=pins),
    )
    for pins, title, listener in (
        ("crewai", "CrewAI", "in process"),
        ("langchain-mcp-adapters", "langchain-mcp-adapters", "in process, stdio"),
    )
]
