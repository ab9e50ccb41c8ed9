"""When an adapter is applied, on a miniature of smolagents. `make interop` has the frameworks."""

import sys

FRAMEWORK = """
class Tool:
    name, inputs, is_initialized = "send", {}, True

    def __call__(self):
        return self.forward()

    def forward(self):
        return open("sent", "x").name
"""
AGENT = """
import sys
from kit import chat
if hooks := sys.modules.get("_playhead_tools"):
    import playhead.client.tools
    assert playhead.tool is hooks.tool
import agents, smolagents.tools
if chat([{"role": "user", "content": "call send {}"}]).get("tool_calls"):
    print(smolagents.tools.Tool()())
"""


def test_an_adapter_is_applied_on_import_and_a_replay_stops_without_it(project, upstream):
    def install(version, code=FRAMEWORK):
        files = {
            "smolagents/tools.py": code,
            "smolagents.dist-info/METADATA": f"Version: {version}",
        }
        for name, text in files.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(text)

    install("1.26.0")
    (project / "agent.py").write_text(AGENT)
    # The agent's own module, which has the name of a framework's.
    (project / "agents.py").touch()
    project.environ |= upstream.env
    python = [sys.executable, "agent.py"]
    assert "is off" not in project.record(python, "--tools").stderr
    (project / "sent").unlink()
    assert project.replay(python).stdout == "sent\n"
    folders = [project.environ["PYTHONPATH"], "."]
    isolated = [sys.executable, "-Ic", f"import sys; sys.path += {folders}; import agent"]
    assert "`python -I`" in project.replay(isolated, code=2).stderr
    install("2.0.0")
    assert "knows smolagents 1.x, not 2.0.0" in project.replay(python, code=2).stderr
    install("1.99.0", FRAMEWORK.replace("forward", "run"))
    assert "does not fit smolagents 1.99.0" in project.replay(python, code=2).stderr
    assert not (project / "sent").exists()
