"""What changed in the requests to a model. Agents resend it all, so each change is told once."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

from playhead_analysis.diff.alignment import match
from playhead_analysis.diff.changes import Change
from playhead_analysis.diff.values import Same, differences
from playhead_analysis.run import Run
from playhead_core import jsonvalue
from playhead_core.dialects.neutral import Message, OfferedTool, Prompt
from playhead_core.jsonvalue import Json, JsonObject

# A role, and something said in it.
type _Part = tuple[str, str]

# Schema keywords whose lists are sets.
_UNORDERED = ("required", "enum", "type")


class PromptComparison:
    def __init__(self, baseline: Run, candidate: Run, same: Same) -> None:
        self._same = same
        self._authors = _Author(baseline), _Author(candidate)
        self._told: set[bytes] = set()
        self._compared_tools: set[tuple[int, int]] = set()
        self._compared_parts: set[tuple[_Part | None, _Part | None]] = set()
        self._told_history = False

    def prompts(self, before: Prompt, after: Prompt) -> Iterator[Change]:
        same = self._same
        yield from self._untold(differences("prompts", "model", before.model, after.model, same))
        yield from self._untold(
            differences("prompts", "", before.parameters, after.parameters, same)
        )
        yield from self.tools(*({tool.name: tool for tool in p.tools} for p in (before, after)))
        yield from self._messages(before, after)

    def tools(
        self, before: Mapping[str, OfferedTool], after: Mapping[str, OfferedTool]
    ) -> Iterator[Change]:
        for name in {**before, **after}:
            old, new = before.get(name), after.get(name)
            if (identity := (id(old), id(new))) not in self._compared_tools:
                self._compared_tools.add(identity)
                found = differences("schemas", "tools", _offer(old), _offer(new), self._same)
                yield from self._untold(found)

    def history(self, before: Prompt, after: Prompt) -> Iterator[Change]:
        """Where both runs did the same until here, whether they resend as much of it."""
        old, new = self._authors[0].resent(before), self._authors[1].resent(after)
        if old != new and not self._told_history:
            self._told_history = True
            yield Change("prompts", "changed", "earlier tool results resent", old, new)

    def _messages(self, before: Prompt, after: Prompt) -> Iterator[Change]:
        old, new = self._authors[0].parts(before), self._authors[1].parts(after)
        kept = dict(match(old, new))
        arrived = set(range(len(new))) - set(kept.values())
        for role in dict.fromkeys(role for role, _ in old + new):
            gone = [part for at, part in enumerate(old) if at not in kept and part[0] == role]
            come = [new[at] for at in sorted(arrived) if new[at][0] == role]
            for pair in zip_longest(gone, come):
                if pair not in self._compared_parts:
                    self._compared_parts.add(pair)
                    yield from self._part(f"{role} message", *pair)
        if [kept[at] for at in sorted(kept)] != sorted(kept.values()):
            yield from self._untold([Change("prompts", "moved", "messages")])

    def _part(self, where: str, old: _Part | None, new: _Part | None) -> Iterator[Change]:
        if old and new:
            if not self._same(old[1], new[1]):
                yield Change("prompts", "changed", where, old[1], new[1])
        elif old:
            yield Change("prompts", "removed", where, before=old[1])
        elif new:
            yield Change("prompts", "added", where, after=new[1])

    def _untold(self, changes: Iterable[Change]) -> Iterator[Change]:
        for change in changes:
            key = jsonvalue.dump([change.action, change.where, change.before, change.after])
            if key not in self._told:
                self._told.add(key)
                yield change


class _Author:
    """Tells what an agent wrote itself from what it repeats, which is compared where it arose."""

    def __init__(self, run: Run) -> None:
        self._answers = {call.reply.message.text.strip() for call in run.model_calls.values()}
        self._results = {call.result for call in run.tool_calls}
        self._parts: dict[int, list[_Part]] = {}

    def parts(self, prompt: Prompt) -> list[_Part]:
        return [part for message in prompt.messages for part in self._own(message)]

    def resent(self, prompt: Prompt) -> int:
        return sum(len(message.tool_results) for message in prompt.messages)

    def _own(self, message: Message) -> list[_Part]:
        if (parts := self._parts.get(id(message))) is None:
            results = (result.text for result in message.tool_results)
            parts = [("tool", text) for text in sorted(results) if text not in self._results]
            repeated = message.role == "assistant" and message.text.strip() in self._answers
            if message.text and not repeated:
                parts.append((message.role, message.text))
            self._parts[id(message)] = parts
        return parts


def _offer(tool: OfferedTool | None) -> JsonObject:
    if tool is None:
        return {}
    jsonvalue.check_depth(tool.schema)
    return {tool.name: {"description": tool.description, "schema": _in_order(tool.schema)}}


def _in_order(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_in_order(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: sorted(value, key=jsonvalue.dump)
        if key in _UNORDERED and isinstance(value, list)
        else _in_order(value)
        for key, value in schema.items()
    }
