import json
from pathlib import Path

import pytest
from msgspec import structs

from playhead.project import paths
from playhead_analysis.results.baseline import create_baseline, gate
from playhead_analysis.results.baseline.comparison import Category
from playhead_core.errors import PlayheadError
from tests.analysis.results.test_reports import GUIDE
from tests.analysis.results.trials import (
    FAIL,
    INCONCLUSIVE,
    INFRA_ERROR,
    checked,
    outcomes,
    repeats,
    saved,
    trial,
)

FILE = Path("baseline.yaml")
PASSES, FAILS, UNDECIDED = trial("a"), trial("a", "x"), trial("a", INCONCLUSIVE)
UNEXPLAINED = structs.replace(PASSES, verdict=FAIL)
RENAMED = trial("b", "x", fingerprint="of-a")

GATES = [
    ([PASSES], [PASSES], "passing", 0),
    ([], [PASSES], "added", 0),
    ([FAILS], [PASSES], "fixed", 0),
    ([], [FAILS], "new_failure", 1),
    ([PASSES], [FAILS], "new_failure", 1),
    ([UNDECIDED], [FAILS], "new_failure", 1),
    ([FAILS], [FAILS], "known_failure", 0),
    ([FAILS], [trial("a", checked("x", message="in other words"))], "known_failure", 0),
    ([FAILS], [trial("a", "x", checked("y", required=False))], "known_failure", 0),
    ([FAILS], [trial("a", "y")], "changed_failure", 1),
    ([FAILS], [FAILS, trial("a", "y", repeat=2)], "changed_failure", 1),
    ([trial("a", "x", "y")], [FAILS], "changed_failure", 1),
    ([FAILS], [trial("a", "x", agent="other")], "new_failure removed", 1),
    ([FAILS], [FAILS, trial("a", "x", model="large")], "new_failure known_failure", 1),
    ([PASSES, trial("b")], [PASSES], "removed passing", 1),
    ([PASSES], [UNDECIDED], "newly_inconclusive", 3),
    ([FAILS], [UNDECIDED], "newly_inconclusive", 3),
    ([FAILS], [trial("a", "x", INCONCLUSIVE)], "newly_inconclusive", 3),
    ([UNDECIDED], [UNDECIDED], "known_inconclusive", 0),
    ([FAILS], [trial("a", "x", INFRA_ERROR)], "infra_error", 2),
    ([FAILS], [UNEXPLAINED], "unexplained_failure", 2),
    ([FAILS], [trial("a", "x", is_stale=True)], "stale", 1),
    ([FAILS], [trial("a", INFRA_ERROR, is_stale=True)], "stale", 2),
    ([PASSES], [trial("a", is_stale=True)], "stale", 3),
    ([FAILS], [RENAMED], "known_failure", 0),
    ([FAILS], [trial("a", "x", fingerprint="edited")], "known_failure", 0),
    ([FAILS], [RENAMED, trial("a", "x", fingerprint="other")], "new_failure known_failure", 1),
    ([FAILS], [trial("0", "x", fingerprint="of-a"), FAILS], "new_failure known_failure", 1),
    (
        [trial("a", "x", fingerprint="")],
        [trial("b", "x", fingerprint="")],
        "new_failure removed",
        1,
    ),
    ([], [], "", 2),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / FILE


def ran(*trials):
    saved(paths.new_results_folder(), *trials)


@pytest.mark.parametrize(("before", "after", "categories", "code"), GATES)
def test_gate(path, before, after, categories, code):
    path.write_text(create_baseline(outcomes(*before)))
    found = gate(outcomes(*after), path)
    assert ([each.category for each in found.changes], found.exit_code) == (
        categories.split(),
        code,
    )


def test_the_guide_has_every_category():
    assert [each for each in Category if f"`{each}`" not in GUIDE] == []


def test_the_file_depends_only_on_verdicts():
    trials = [trial("b", "y", "x"), *repeats("a", 1, of=3)]
    again = [*repeats("a", 0, of=2, is_live=False), trial("b", "x", "y")]
    assert create_baseline(outcomes(*trials)) == create_baseline(outcomes(*again))


@pytest.mark.parametrize(
    "name",
    ["no", "nUll", "1e3", "1.10", "007", "2026-03-01", "a: b", "a #b", " a ", "!a", "<<", "é😀",
     "a\nb", "a\r\n", "\x1b\x85\u2028\ufeff\uffff", "'\"\\"],
)  # fmt: skip
def test_any_name_comes_back(path, name):
    run = outcomes(trial(name, name, agent=name, model=name, fingerprint=name))
    path.write_text(create_baseline(run), encoding="utf-8")
    [change] = gate(run, path).changes
    assert change.before == change.after
    assert change.before.failed == [name]


@pytest.mark.parametrize(
    "bad", [trial("a", INFRA_ERROR), trial("a", "x", is_stale=True), UNEXPLAINED]
)
def test_what_says_nothing_of_the_agent_is_never_baselined(bad):
    with pytest.raises(PlayheadError, match=r"never baselined.* a \[support\]"):
        create_baseline(outcomes(bad, trial("b")))


def test_nothing_is_accepted_implicitly(playhead):
    ran(trial("kept"), trial("gone"), trial("refund"))
    assert "playhead baseline create" in playhead("baseline", "check", code=2).stderr
    assert playhead("baseline", "create").stdout == "Wrote baseline.yaml, accepting 3 new cases\n"
    assert "Nothing to change" in playhead("baseline", "create").stdout
    first = FILE.read_text()

    ran(trial("kept"), trial("refund", "asks first"))
    for command in ("check", "create"):
        printed = playhead("baseline", command, code=1).stdout
        assert "new failure  refund [support]\n               asks first: it did not" in printed
        assert "removed      gone [support]" in printed
        assert "--accept SCENARIO" in printed
    typo = playhead("baseline", "create", "--accept", "refnud", code=2)
    assert "did you mean refund?" in typo.stderr
    assert FILE.read_text() == first

    playhead("baseline", "create", "--accept", "refund")
    rows = json.loads(playhead("baseline", "check", "--format", "json", code=1).stdout)
    assert [(row["category"], row["blocks"], row["before"], row["after"]) for row in rows] == [
        ("removed", True, "PASS", None),
        ("known_failure", False, "FAIL", "FAIL"),
        ("passing", False, "PASS", "PASS"),
    ]
    playhead("baseline", "create", "--accept", "gone")
    page = playhead("baseline", "check", "--format", "markdown").stdout
    assert page.startswith("**PASS**: 1 known failure, 1 passing")


def test_a_partial_run_removes_nothing(playhead):
    FILE.write_text(create_baseline(outcomes(FAILS, trial("b", "x"))))
    ran(PASSES)
    assert "--partial" in playhead("baseline", "check", code=1).stdout
    assert "1 fixed, 1 not run" in playhead("baseline", "check", "--partial").stdout
    playhead("baseline", "create", "--partial", "--accept-all")
    assert FILE.read_text() == create_baseline(outcomes(PASSES, trial("b", "x")))


def test_one_scenario_can_be_accepted_while_another_is_broken(playhead):
    FILE.write_text(create_baseline(outcomes(PASSES, trial("b"))))
    ran(FAILS, trial("b", INFRA_ERROR))
    assert "never baselined" in playhead("baseline", "create", "--accept-all", code=2).stderr
    playhead("baseline", "create", "--accept", "a")
    assert FILE.read_text() == create_baseline(outcomes(FAILS, trial("b")))


def test_a_note_lasts_as_long_as_its_failure_in_a_file_saved_on_windows(playhead):
    file = FILE.with_suffix(".yml")
    text = create_baseline(outcomes(FAILS)) + "    note: waits for the new prompt\n"
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    ran(RENAMED)
    printed = playhead("baseline", "check").stdout
    assert "renamed from a" in printed
    assert "note: waits for the new prompt" in printed
    playhead("baseline", "create", "--accept", "a")
    assert file.read_text() == text.replace("scenario: a", "scenario: b")
    ran(trial("b"))
    playhead("baseline", "create", "--accept-all")
    assert "waits" not in file.read_text()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("version: 1", "version: 2", "line 3: version: this Playhead reads version 1"),
        ("failed:", "faild:", "line 9: cases[0]: there is no key 'faild'; did you mean failed?"),
        ("verdict: FAIL", "verdict: INFRA_ERROR", "line 8: cases[0].verdict: must be 'PASS'"),
        ("verdict: FAIL", "verdict: PASS", "line 5: cases[0]: `verdict: FAIL` and a list"),
        ("scenario: b", "scenario: a", "line 4: cases: a [support] is listed 2 times"),
    ],
)
def test_a_bad_file_is_explained_and_kept(playhead, old, new, said):
    FILE.write_text(text := create_baseline(outcomes(FAILS, trial("b"))).replace(old, new))
    ran(PASSES)
    printed = playhead("baseline", "create", "--accept-all", code=2)
    assert f"baseline.yaml, {said}" in printed.stderr
    assert FILE.read_text() == text
