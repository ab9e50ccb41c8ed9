"""Records the cassettes that the project commits, in a folder that says nothing of this machine."""

import shutil
import tempfile
from pathlib import Path

from playhead.demo.model import scripted_model
from tests.support.project import AGENTS, ROOT, Project
from tests.support.upstream import Upstream

KEYS = {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy"}

with (
    tempfile.TemporaryDirectory(dir="/tmp") as scratch,
    Project(Path(scratch, "work")) as project,
    Upstream() as upstream,
    scripted_model() as demo_url,
):
    shutil.copy(ROOT / "playhead/demo/orders_server.py", project.folder)
    for name, agent, env in [
        ("refund", ROOT / "playhead/demo/agent.py", {"OPENAI_BASE_URL": demo_url}),
        ("sdks", AGENTS / "sdk_agent.py", upstream.env),
    ]:
        shutil.copy(agent, project / "agent.py")
        project.record(["python", "agent.py"], "--tag", "model=scripted", name=name, env=env | KEYS)
    shutil.copytree(project / "cassettes", ROOT / "cassettes", dirs_exist_ok=True)
