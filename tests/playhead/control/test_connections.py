import pytest

from playhead.control.connections import Connection, ConnectionRules
from playhead.control.context import Context
from playhead_core.run_info import Setup
from playhead_recorder.pipeline import LiveSource, Pipeline
from playhead_recorder.routing import Router


@pytest.mark.parametrize(
    ("host", "port", "is_new", "is_stopped"),
    [
        ("model.invalid", 443, True, True),
        ("model.invalid", 443, False, True),
        ("database.invalid", 5432, True, True),
        ("database.invalid", 5432, False, False),
        ("passed.invalid", 443, True, False),
        ("localhost", 5432, True, False),
        ("localhost", 11434, True, True),
    ],
)
@pytest.mark.parametrize("replaying", [True, False])
def test_which_connections_the_guard_would_stop(host, port, is_new, is_stopped, replaying):
    """Only its decision: nothing is looked up or dialled."""
    router = Router(Setup(passed=["passed.invalid"]), replaying=replaying)
    pipeline = Pipeline(router, LiveSource(), lambda _: None)
    rules = ConnectionRules(Context("/", {}), pipeline, [])
    assert bool(rules.check(Connection(host, port, new=is_new))) == (is_stopped and replaying)
    assert (bool(pipeline.warnings), pipeline.refused) == (is_stopped, is_stopped and replaying)
