"""Which turn of a script comes next. Only the request's own conversation decides."""

from collections.abc import Collection, Sequence
from itertools import groupby

from playhead_core.protocols.dialects.neutral import Message, Prompt
from playhead_replayer.scripted.script import ScriptedTurn, When

# Between a server's prefix and a tool's name, the surest first.
_SEPARATORS = ("__", ".", "/", ":", "-", "_")
_SYSTEM_ROLES = ("system", "developer")


class Conversation:
    """A prompt, read as what a script's conditions ask about."""

    def __init__(self, turns: Sequence[ScriptedTurn], prompt: Prompt) -> None:
        self._turns = turns
        self._offers_tools = bool(prompt.tools)
        self._model = [prompt.model or ""]
        self._system = [each.text for each in prompt.messages if each.role in _SYSTEM_ROLES]
        self._user: list[str] = []
        # What came since the model last spoke.
        self.last: list[str] = []
        # The places in the script of the turns that it has had.
        self.had: set[int] = set()
        spoken = (each for each in prompt.messages if each.role not in _SYSTEM_ROLES)
        for is_models, group in groupby(spoken, lambda each: each.role == "assistant"):
            if is_models:
                self._recognise(list(group))
            else:
                self._hear(list(group))

    def next_turn(self) -> int | None:
        """Its place in the script."""
        possible = (at for at in self._left() if self._offers_tools or not self._turns[at].call)
        return next((at for at in possible if self._holds(self._turns[at].when)), None)

    def _left(self) -> list[int]:
        return [at for at, turn in enumerate(self._turns) if turn.repeat or at not in self.had]

    def _hear(self, messages: list[Message]) -> None:
        self._user += [each.text for each in messages if each.role == "user"]
        self.last += [result.text for each in messages for result in each.tool_results]
        self.last += [each.text for each in messages if each.text]

    def _recognise(self, messages: list[Message]) -> None:
        """What is like no turn, such as an example in the prompt, uses none up."""
        text = "".join(each.text for each in messages)
        tools = [use.name for each in messages for use in each.tool_uses]
        alike = [at for at in self._left() if _is_like(self._turns[at], text, tools)]
        fitting = [at for at in alike if self._holds(self._turns[at].when)]
        self.had.update((fitting or alike)[:1])
        if text or tools:
            self.last = []

    def _holds(self, when: When) -> bool:
        conditions = (
            (when.last, self.last),
            (when.user, self._user),
            (when.system, self._system),
            (when.model, self._model),
        )
        return all(
            any(_plain(word) in text for text in map(_plain, texts) for word in words)
            for words, texts in conditions
            if words
        )


def offered_as(tool: str, offered: Collection[str]) -> list[str]:
    """The names that the tool may have among those offered."""
    if tool in offered:
        return [tool]
    prefixed = ([name for name in offered if name.endswith(each + tool)] for each in _SEPARATORS)
    return next(filter(None, prefixed), [])


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _is_like(turn: ScriptedTurn, text: str, tools: list[str]) -> bool:
    """Loosely, since agents tidy the history that they send back."""
    if turn.call or tools:
        return len(tools) == len(turn.call) and all(
            offered_as(call.tool, [name]) or offered_as(name, [call.tool])
            for call, name in zip(turn.call, tools, strict=True)
        )
    return text.split() == turn.say.split()
