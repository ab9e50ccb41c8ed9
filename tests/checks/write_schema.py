"""Writes the editors' schema for rules files: `python -m tests.checks.write_schema`."""

import json
from pathlib import Path

from playhead_analysis.checks.rules import Rules
from playhead_core.written import json_schema

SCHEMA = Path(__file__).parents[2] / "schemas" / "rules.json"

if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(json_schema(Rules), indent=2) + "\n")
