"""The Robot Framework library: `Library    playhead.robot`."""

from importlib.util import find_spec

if not find_spec("robot"):
    raise ImportError(
        "playhead.robot needs Robot Framework: install Playhead with its [robot] extra"
    )

from playhead.robot.library import Playhead

# Robot takes the class that has its module's name.
robot = Playhead
