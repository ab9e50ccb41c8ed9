"""Other projects' recordings of real providers, against figures read with the vendors' SDKs."""

import json
import re
from pathlib import Path

import pytest

import playhead
from tests.analysis.formats.recordings import run_import
from tests.support.project import ROOT

TRAFFIC = ROOT.parent / "shared" / "traffic"
FIGURES = (
    *("dialect", "model", "streamed", "input_tokens", "cache_read_tokens"),
    *("cache_write_tokens", "output_tokens", "reasoning_tokens"),
)
# Where the raw file shows an expected figure to be wrong, by the file's name and the index.
CORRECTIONS = {
    # Snowflake fills unused fields with empty values. `function_call: {name: "", arguments: ""}`
    # stands beside a plain answer, and is no call.
    ("test_snowflake_model_simple", 0): {"tool_calls": []},
}


def rows(connection, query):
    result = connection.execute(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def observed(connection):
    """What the tables say of each exchange, by its run's name and `seq`."""
    query = f"""
        select name, seq, http_status as status, {", ".join(FIGURES)},
               (select list([requested_as, arguments::varchar] order by position) from tool_calls t
                where t.run_id = e.run_id and model_seq = e.seq and kind != 'hosted') as tool_calls
        from (select run_id, seq, http_status from exchanges) e
        join (select run_id, name from runs) using (run_id)
        left join (select run_id, seq, {", ".join(FIGURES)} from model_calls) using (run_id, seq)
    """
    found = {(row["name"], row["seq"]): row for row in rows(connection, query)}
    for row in found.values():
        calls = row["tool_calls"] or []
        row["tool_calls"] = [{"name": name, "arguments": json.loads(text)} for name, text in calls]
    return found


@pytest.mark.filterwarnings("ignore:could not decode")
@pytest.mark.skipif(not TRAFFIC.is_dir(), reason="../shared/traffic is not here")
def test_every_expected_figure_is_met():
    result = run_import(TRAFFIC, "--out", "imported")
    assert result.exit_code == 0, result.stderr
    found = observed(playhead.connect(["imported"]))
    lines = [json.loads(line) for line in (TRAFFIC / "expected.jsonl").read_text().splitlines()]
    wrong = []
    for line in lines:
        file, index = line.pop("file"), line.pop("index")
        row = found[re.sub(r"\.(ya?ml|har)$", "", file), index]
        line |= CORRECTIONS.get((Path(file).stem, index), {})
        names = ["status"] if line["dialect"] == "other" else line
        wrong += [(file, index, n, line[n], row[n]) for n in names if line[n] != row[n]]
    assert not wrong, "\n".join(map(str, wrong))
    assert len(found) == len(lines)
