"""Imports files with the command, in this process, and asks about what it made."""

import json
from pathlib import Path

import playhead
from tests.support.project import Project

CALLS = "select input_tokens, output_tokens, text from model_calls order by seq"
TOOLS = "select tool, arguments::varchar, result, outcome from tool_calls order by position"


class Imported:
    def __init__(self, *paths, code=0, out="out"):
        self.said = Project(Path.cwd()).run("import", *paths, "--out", out, code=code).stderr
        self._out, self._connection = out, None

    def sql(self, query):
        self._connection = self._connection or playhead.connect(self._out)
        return self._connection.execute(query).fetchall()

    def prompt(self, seq):
        query = f"""select text from prompt_messages join messages using (run_id, message_id)
            where seq = {seq} and text is not null order by position"""
        return [text for (text,) in self.sql(query)]


def written(name, value):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))
    return path
