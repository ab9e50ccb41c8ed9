import pytest

from playhead_analysis.results import Results
from playhead_analysis.results.tally import pass_at_k, pass_hat_k, wilson
from playhead_core.errors import PlayheadError
from tests.analysis.db.test_tables import database
from tests.analysis.results.trials import (
    FAIL,
    INCONCLUSIVE,
    INFRA_ERROR,
    PASS,
    outcomes,
    repeats,
    trial,
)
from tests.analysis.traffic import refund


def test_known_values():
    found = [pass_at_k(10, 7, 3), pass_hat_k(10, 7, 3), *wilson(10, 8), *wilson(0, 0)]
    assert found == pytest.approx([0.9917, 0.2917, 0.4902, 0.9433, 0, 1], abs=5e-5)
    assert pass_hat_k(5000, 5000, 2500) == 1
    with pytest.raises(ValueError, match="trials first"):
        pass_at_k(7, 10, 3)


def test_python_and_sql_agree():
    rows = database(refund()).query(
        "select n, c, k, pass_at_k(n, c, k), pass_hat_k(n, c, k), wilson_low(n, c),"
        " wilson_high(n, c) from range(13) a(n), range(13) b(c), range(14) d(k) where c <= n"
    )
    assert len(rows.values) == 91 * 14
    for n, c, k, *in_sql in rows.values:
        assert [pass_at_k(n, c, k), pass_hat_k(n, c, k), *wilson(n, c)] == pytest.approx(in_sql)


def test_each_scenario_is_estimated_and_then_averaged():
    results = Results(outcomes(*repeats("easy", 10, of=10), *repeats("hard", 0, of=3)))
    easy, hard, whole = results.rates
    assert (easy.pass_hat_k, hard.pass_at_k) == ({1: 1, 3: 1, 10: 1}, {1: 0, 3: 0, 10: None})
    assert whole.pass_at_k == {1: 0.5, 3: 0.5, 10: None}
    assert (whole.scenario, whole.trials, whole.passed) == (None, 13, 10)


def test_only_live_trials_that_ran_are_samples():
    assert Results(outcomes(*repeats("refund", 10, of=10, is_live=False))).rates == []
    verdicts = enumerate([PASS, INCONCLUSIVE, INFRA_ERROR], 1)
    live = [trial("refund", verdict, repeat=repeat, is_live=True) for repeat, verdict in verdicts]
    rates = Results(outcomes(*live, trial(repeat=4))).rates[0]
    assert (rates.trials, rates.passed) == (2, 1)


@pytest.mark.parametrize(
    ("verdicts", "minimum", "code"),
    [
        ([PASS], None, 0),
        ([PASS, INCONCLUSIVE], None, 3),
        ([FAIL, INCONCLUSIVE], None, 1),
        ([FAIL, INFRA_ERROR], None, 2),
        ([PASS] * 19 + [FAIL], 0.95, 0),
        ([PASS] * 18 + [FAIL], 0.95, 1),
        ([PASS, INCONCLUSIVE], 0.5, 0),
        ([PASS, INCONCLUSIVE, FAIL], 0.6, 3),
        ([PASS, INCONCLUSIVE, FAIL], 0.7, 1),
        ([PASS] * 19 + [INFRA_ERROR], 0.5, 2),
        ([INFRA_ERROR], 0, 2),
        ([FAIL], 0, 0),
    ],
)
def test_exit_code(verdicts, minimum, code):
    trials = [trial(str(at), verdict) for at, verdict in enumerate(verdicts)]
    assert Results(outcomes(*trials), minimum).exit_code == code


def test_no_rate_excuses_a_stale_cassette():
    assert Results(outcomes(trial("a"), trial("b", FAIL, is_stale=True)), 0.1).exit_code == 1


def test_no_results_are_no_pass():
    with pytest.raises(PlayheadError, match="no scenario ran"):
        Results([])
