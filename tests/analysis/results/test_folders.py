import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from playhead.project import paths
from playhead_core.errors import CassetteError
from tests.analysis.results.trials import saved, trial


def test_runs_at_once_get_their_own_folders_and_old_ones_go(playhead):
    with ThreadPoolExecutor(8) as pool:
        at_once = set(pool.map(lambda _: paths.new_results_folder(), range(8)))
    assert len(at_once) == 8
    (mine := Path(".playhead/results/keep-this")).mkdir()
    later = [saved(paths.new_results_folder(), trial()) for _ in range(paths.MOST_RESULTS_KEPT)]
    assert set(mine.parent.iterdir()) == {mine, *later}
    assert Path(".playhead/.gitignore").read_text() == "*\n"


def test_a_temp_folder_serves_where_the_project_takes_none(playhead, tmp_path, monkeypatch):
    # Unlike permissions, a file in the way also stops root.
    Path(".playhead").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = paths.new_results_folder()
    assert (folder.parent, list(folder.iterdir())) == (tmp_path, [])


def test_every_command_takes_the_newest_as_results(playhead):
    older = saved(paths.new_results_folder(), trial("old"), with_traffic=True)
    newest = saved(paths.new_results_folder(), trial("new"), with_traffic=True)
    found = [("new/support", newest / "new/support.cassette")]
    assert paths.find_all(["@results"]) == paths.find_all(["@results/*/"]) == found
    assert "refund" in playhead("show", "@results/new/support").stdout
    assert "is a folder" in playhead("show", "@results", code=2).stderr
    assert "old/support" in playhead("diff", older, "@results", code=1).stdout
    with pytest.raises(CassetteError, match="cannot name a new cassette"):
        paths.to_write("@results")


def test_a_run_that_left_nothing_is_not_answered_for_by_the_one_before(playhead):
    saved(paths.new_results_folder(), trial())
    assert f"no cassettes in {paths.new_results_folder()}" in playhead("results", code=2).stderr
