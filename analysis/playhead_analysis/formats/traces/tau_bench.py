"""Reads tau-bench's results: a trace for each trial. They hold no model, usage or time."""

from collections.abc import Iterator
from pathlib import Path

from playhead_analysis.formats.traces.history import History
from playhead_analysis.formats.traces.model import (
    Conversation,
    ModelCall,
    Step,
    Tally,
    Trace,
    tags_of,
)
from playhead_analysis.formats.traces.payloads import CHAT
from playhead_analysis.formats.traces.records import records
from playhead_core.jsonvalue import JsonObject, objects
from playhead_core.protocols.dialects.neutral import ModelReply


def recognises(record: JsonObject) -> bool:
    return "task_id" in record and isinstance(record.get("traj"), list)


def read(path: Path, tally: Tally) -> Iterator[Trace]:
    for record in records(path, tally):
        if not recognises(record):
            tally.note_unknown(record.get("type"))
            continue
        task, trial = record["task_id"], record.get("trial")
        yield Trace(
            name=f"task-{task}" + ("" if trial is None else f"-trial-{trial}"),
            tags=tags_of(task=task, trial=trial, reward=record.get("reward")),
            steps=_steps(objects(record["traj"])),
        )


def _steps(trajectory: list[JsonObject]) -> Iterator[Step]:
    history = History(Conversation("main", role="main"))
    for message in map(CHAT.read_message, trajectory):
        for result in message.tool_results:
            result.is_error, result.has_status = result.text.startswith("Error"), True
        if message.role == "assistant":
            yield history.send(ModelCall(reply=ModelReply(message)))
        else:
            history.add(message)
    yield from history.cut()
