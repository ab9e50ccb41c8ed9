"""JSON Schemas for editors, generated from the models that load each kind of file."""

from playhead.scenarios.scenario import Scenario, Suite
from playhead.scenarios.vocabulary import Rules
from playhead_analysis.results.baseline import BaselineFile
from playhead_core.config import ConfigModel, json_schema
from playhead_core.jsonvalue import JsonObject
from playhead_replayer.faults import FaultsFile
from playhead_replayer.mocks import MockFile
from playhead_replayer.scripted.script import Script

MODELS: dict[str, type[ConfigModel]] = {
    "rules": Rules,
    "suite": Suite,
    "scenario": Scenario,
    "mock": MockFile,
    "script": Script,
    "faults": FaultsFile,
    "baseline": BaselineFile,
}


def schema_of(kind: str) -> JsonObject:
    return json_schema(MODELS[kind])
