"""Results as `playhead test` leaves them."""

from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from playhead_analysis.checks.verdicts import worst
from playhead_analysis.results import TrialOutcome
from playhead_analysis.run import AnalysedRun
from playhead_core.cassette import Cassette, save
from playhead_core.run_info import RunFooter, RunHeader
from playhead_core.trial import Checked, Status, Trial
from tests.analysis import traffic

PASS, FAIL, INCONCLUSIVE, INFRA_ERROR = Status
_seconds = count()


def checked(assertion, verdict=FAIL, **more):
    usual = {"kind": "tool_called", "required": True, "message": "it did not", "evidence": (1,)}
    return Checked(assertion=assertion, verdict=verdict, **usual | more)


def trial(scenario="refund", *checks, **more):
    """A check can be given as just its verdict, or as the name of one that failed."""
    checks = [
        checked("asks first", each) if isinstance(each, Status)
        else checked(each) if isinstance(each, str)
        else each
        for each in checks or [PASS]
    ]  # fmt: skip
    verdict = worst(each.verdict for each in checks if each.required)
    usual = {"agent": "support", "fingerprint": f"of-{scenario}", "verdict": verdict}
    return Trial(scenario=scenario, checks=checks, **usual | more)


def repeats(scenario, passed, of, **more):
    return [
        trial(scenario, PASS if at < passed else FAIL, repeat=at + 1, **{"is_live": True} | more)
        for at in range(of)
    ]


def cassette(trial, with_traffic=False):
    """Each is later than the one before."""
    made = traffic.refund().cassette if with_traffic else Cassette(RunHeader("replay"))
    made.header.started_at = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=next(_seconds))
    made.footer = RunFooter(duration_ms=1500, exit_code=0, trial=trial)
    return made


def outcomes(*trials):
    return [
        TrialOutcome.of(AnalysedRun("run", Path("run.cassette"), cassette(each))) for each in trials
    ]


def saved(folder, *trials, with_traffic=False):
    for each in trials:
        parts = [each.agent, each.model, each.repeat > 1 and str(each.repeat)]
        path = Path(folder, each.scenario, "-".join(filter(None, parts)) + ".cassette")
        path.parent.mkdir(parents=True, exist_ok=True)
        save(cassette(each, with_traffic), path)
    return folder
