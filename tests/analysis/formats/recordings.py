"""Writes small recordings in other tools' formats, and imports them."""

import json
from pathlib import Path

import yaml
from typer.testing import CliRunner

from playhead_core.cassette import load
from tests.analysis.traffic import CHAT_URL
from tests.support.cli import app

ASKED = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Café?"}]}
ANSWER = {
    "id": "x",
    "choices": [{"index": 0, "message": {"content": "Oui ☕"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 2},
}
ANSWER_TEXT = json.dumps(ANSWER, ensure_ascii=False, separators=(",", ":"))
ANSWER_BYTES = ANSWER_TEXT.encode()


def run_import(*arguments):
    return CliRunner().invoke(app, ["import", *map(str, arguments)], catch_exceptions=False)


def interaction(body=ANSWER_TEXT, headers=None, uri=CHAT_URL, asked=ASKED, sent_headers=None):
    """As VCR.py writes it."""
    request = {"method": "POST", "uri": uri, "body": json.dumps(asked), "headers": sent_headers}
    status = {"code": 200, "message": "OK"}
    response = {"status": status, "headers": headers or {}, "body": {"string": body}}
    return {"request": request, "response": response}


def vcr(*interactions):
    document = {"interactions": list(interactions), "version": 1}
    return yaml.safe_dump(document, sort_keys=False).encode()


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())


def imported(data, name="one.yaml"):
    write(name, data)
    result = run_import(name, "--out", "out")
    assert result.exit_code == 0, result.stderr
    [path] = Path("out").iterdir()
    return load(path)
