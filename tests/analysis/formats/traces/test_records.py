"""A file's records are the same however much of it is read at once."""

import json
from pathlib import Path

import pytest

from playhead_analysis.formats.traces import records
from playhead_analysis.formats.traces.model import Tally

SPANS = [{"spanId": str(at), "text": 'é "}] ' * at, "n": -1.5e-10, "ok": False} for at in range(40)]


def read(text):
    Path("in.json").write_text(text)
    return list(records.records(Path("in.json"), tally := Tally())), tally.left_out


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("most", range(32, 400, 23))
def test_a_long_document_is_read_in_parts_that_keep_what_surrounds_them(monkeypatch, most, indent):
    monkeypatch.setattr(records, "_MOST_AT_ONCE", most)
    assert read(json.dumps(SPANS, indent=indent))[0] == SPANS
    batch = {"resource": {"name": "shop"}, "scopeSpans": [{"spans": SPANS}], "schemaUrl": 12345}
    parts, _ = read(json.dumps({"resourceSpans": [batch]}, indent=indent))
    batches = [each for part in parts for each in part["resourceSpans"]]
    assert [each["resource"] for each in batches] == [{"name": "shop"}] * len(SPANS)
    assert [span for each in batches for span in each["scopeSpans"][0]["spans"]] == SPANS


def test_a_programs_output_among_documents_and_a_cut_last_one_are_counted():
    one, two = (json.dumps(each, indent=4) for each in SPANS[:2])
    found, left_out = read(f"[INFO] Starting\n{one}\n{{'a': 1}}\n{two}\n{one[:20]}")
    assert found == SPANS[:2]
    assert left_out == {"unreadable lines of in.json": 2, "cut last lines": 1}


def test_a_long_last_line_that_is_cut_is_no_error(monkeypatch):
    monkeypatch.setattr(records, "_MOST_AT_ONCE", 64)
    line = json.dumps({"spans": SPANS})
    found, left_out = read(f"{line}\n{line[:-20]}")
    assert (len(found), left_out) == (2 * len(SPANS) - 1, {"cut last lines": 1})


@pytest.mark.parametrize("most", [64, 1 << 20])
@pytest.mark.parametrize("document", [SPANS, {"spans": SPANS}])
def test_a_document_that_is_cut_is_an_error_that_names_the_line(monkeypatch, most, document):
    monkeypatch.setattr(records, "_MOST_AT_ONCE", most)
    text = "\n".join(json.dumps(document, indent=1).splitlines()[:100])
    with pytest.raises(records.NotJsonError, match="on line 100"):
        read(text)
