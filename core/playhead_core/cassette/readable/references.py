"""Takes the varying values out of a model's JSON, and puts them back.

| Reference | Stands for |
|-|-|
| `«created»` | The exchange's next varying value of that name. The last one repeats. |
| `«id 3»` | An id, from the exchange that first has it to the end of the file |
| `«same»` | What the last key of this name held |
| `«content»`, `«content…»` | One of a stream's texts, or its next piece |

A string of the traffic's own that starts with `«` is written with two.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from playhead_core import jsonvalue
from playhead_core.cassette.records import DamagedError
from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.limits import check_body_size
from playhead_core.streams.editing import is_opaque

MARK, PIECE = "«", "…"
_SAME = "same"

# These tables decide only what is written where. No reader depends on the first two.
_IDS = frozenset(
    {"id", "call_id", "item_id", "tool_call_id", "tool_use_id", "toolUseId", "container_id"}
    | {"previous_response_id", "response_id", "event_id"}
)
_VARYING = frozenset(
    {"created", "created_at", "completed_at", "createTime", "expires_at", "responseId"}
    | {"system_fingerprint", "obfuscation", "p", "sequence_number", "logprobs", "x_groq"}
    | {"usage", "usageMetadata", "metrics", "amazon-bedrock-invocationMetrics", "timings"}
    | {"total_duration", "load_duration", "prompt_eval_duration", "eval_duration"}
    | {"prompt_cache_key", "safety_identifier", "user_id", "avgLogprobs"}
)
# The Responses API repeats these parts of the request in several events of each reply.
_ECHOED = frozenset({"instructions", "tools"})
# Under these, an object is a tool's or the user's own, and an `id` in it is what the run did.
_OWN = frozenset({"args", "arguments", "input", "json", "schema", "functionResponse"})
_SHORTEST_ECHOED_BYTES = 24


class Reference(NamedTuple):
    name: str


def escaped(text: str) -> str:
    return MARK + text if text.startswith(MARK) else text


class Remover:
    """Replaces values with references, in a cassette's exchanges in order."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}
        self._last: dict[str, bytes] = {}
        self._values: dict[str, list[Json]] = {}

    def take_values(self) -> dict[str, list[Json]]:
        """End an exchange, and return the values that were removed from it."""
        values, self._values = self._values, {}
        for column in values.values():
            while len(column) > 1 and jsonvalue.dump(column[-1]) == jsonvalue.dump(column[-2]):
                column.pop()
        return values

    def remove(self, value: Json, *, is_model: bool, is_top: bool = True) -> Json:
        if isinstance(value, Reference):
            return f"«{value.name}»"
        if isinstance(value, str):
            return escaped(value)
        if isinstance(value, list):
            return [self.remove(item, is_model=is_model, is_top=False) for item in value]
        if isinstance(value, dict):
            return {key: self._field(value, key, is_model, is_top) for key in value}
        return value

    def _field(self, parent: JsonObject, key: str, is_model: bool, is_top: bool) -> Json:
        item = parent[key]
        if is_model and item not in (None, "", [], {}):
            is_id = key in _IDS and isinstance(item, str)
            # Some providers give each event an id of its own.
            if key in _VARYING or is_opaque(parent, key) or (is_id and is_top and key == "id"):
                self._values.setdefault(key, []).append(item)
                return f"«{key}»"
            if is_id:
                if item not in self._ids:
                    self._ids[item] = f"id {len(self._ids) + 1}"
                    self._values[self._ids[item]] = [item]
                return f"«{self._ids[item]}»"
        is_own = key in _ECHOED or (key in _OWN and isinstance(item, dict))
        if key in _ECHOED and len(text := jsonvalue.dump(item)) >= _SHORTEST_ECHOED_BYTES:
            if is_model and self._last.get(key) == text:
                return f"«{_SAME}»"
            kept = self.remove(item, is_model=False)
            self._last[key] = text
            return kept
        return self.remove(item, is_model=is_model and not is_own, is_top=False)


def is_removed_whole(parent: JsonObject, key: str) -> bool:
    """Tell whether a reference may take the place of all that is under this key."""
    return key in _VARYING or key in _ECHOED or is_opaque(parent, key)


def is_free(name: str) -> bool:
    """Tell whether a stream's text can have this name, and not be taken for something else."""
    is_taken = name in _VARYING or name in (_SAME, "id", "data") or is_opaque({}, name)
    return not (is_taken or name.startswith((MARK, "id ")) or name.endswith(PIECE))


class Restorer:
    """Replaces references with values, in the order in which a `Remover` made them."""

    def __init__(self) -> None:
        self._values: dict[str, list[Json]] = {}
        self._used: Counter[str] = Counter()
        self._last: dict[str, Json] = {}
        self.size = 0
        self.texts: dict[str, str] = {}
        self.pieces: dict[str, Iterator[str]] = {}

    def begin(self, values: dict[str, list[Json]]) -> None:
        self._values |= values
        self._used, self.size, self.texts, self.pieces = Counter(), 0, {}, {}

    def restore(self, value: Json, key: str = "") -> Json:
        if isinstance(value, list):
            value = [self.restore(item) for item in value]
        elif isinstance(value, dict):
            value = {name: self.restore(item, name) for name, item in value.items()}
        elif isinstance(value, str) and value.startswith(MARK):
            is_escaped = value.startswith(MARK, 1)
            value = value[1:] if is_escaped else self._look_up(value[1:].removesuffix("»"), key)
        if key in _ECHOED and len(jsonvalue.dump(value)) >= _SHORTEST_ECHOED_BYTES:
            self._last[key] = value
        return value

    def _look_up(self, name: str, key: str) -> Json:
        value: Json
        if name == _SAME and key in self._last:
            value = self._last[key]
        elif name in self.pieces:
            value = next(self.pieces[name], "")
        elif name in self.texts:
            value = self.texts[name]
        elif column := self._values.get(name):
            value = column[min(self._used[name], len(column) - 1)]
            self._used[name] += 1
        else:
            raise DamagedError(f"«{name[:40]}» stands for nothing; write « twice to start a text")
        # A few references could otherwise ask for any amount of memory.
        self.size += len(text := jsonvalue.dump(value))
        check_body_size(self.size // 2)
        # A copy, since shared content is put back into a request in place.
        return jsonvalue.parse(text)
