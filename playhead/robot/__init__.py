"""Provides the Robot Framework library: `Library    playhead.robot`.

`library` joins the groups of keywords, each of which has a module. They share one `State`, which
holds the cassette in use and the **current run**, the one that checks and metrics look at.
`arguments` converts what Robot passes in, and `robot_api` what goes back.
"""

from importlib.util import find_spec

if not find_spec("robot"):
    raise ImportError(
        "playhead.robot needs Robot Framework: install Playhead with its [robot] extra"
    )

from playhead.robot.library import Playhead

# Robot takes the class that has its module's name.
robot = Playhead
