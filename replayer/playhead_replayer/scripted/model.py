"""A script as a source: it answers in place of any model."""

import re
from collections.abc import Callable

from playhead_core.exchange import SWITCHING_PROTOCOLS, Ending, Head, Request, header
from playhead_core.jsonvalue import dig
from playhead_core.protocols import dialects
from playhead_core.protocols.dialects import Dialect
from playhead_core.protocols.dialects.base import bare_url
from playhead_core.protocols.dialects.decoding import PromptReader
from playhead_core.protocols.dialects.neutral import Message, Prompt, ToolUse
from playhead_core.protocols.dialects.shapes import objects
from playhead_core.protocols.refusals import answer_at_once, refuse
from playhead_core.source import Call, Reply
from playhead_core.words import count, shorten
from playhead_replayer.scripted.answering import send, spell
from playhead_replayer.scripted.aux_endpoints import errand, only_warms_up
from playhead_replayer.scripted.choosing import Conversation, offered_as
from playhead_replayer.scripted.script import Script
from playhead_replayer.scripted.spelling import Spelled, Turn

# Claude Code offers MCP tools only once they are searched for, and until then lists their names.
_DEFERRED_TOOL = re.compile(r"^mcp__[\w-]+$", re.MULTILINE)


class _NoAnswerError(Exception):
    """Its message says why the script has none."""


class ScriptedModel:
    def __init__(self, script: Script, say: Callable[[str], None]) -> None:
        self.refusals = 0
        self._turns = script.turns
        self._say = say
        self._answers = 0
        # What a provider would keep for the Responses API, by the id that continues it.
        self._histories: dict[str, list[Message]] = {}

    def takes(self, request: Request) -> bool:
        """Of a provider's traffic, only embeddings, files and the like are left to others."""
        if dialect := dialects.recognise(request):
            return dialect.name != "embeddings"
        return _opens_socket(request) or errand(request) is not None

    async def answer(self, call: Call, reply: Reply) -> None:
        if dialect := dialects.recognise(call.request):
            try:
                await send(self._spelled(dialect, call.request), call, reply, "mock")
            except _NoAnswerError as reason:
                self.refusals += 1
                if self.refusals == 1:
                    self._say(str(reason))
                await refuse(call, reply, "miss", 400, "script_miss", str(reason))
        elif _opens_socket(call.request):
            await reply.start(Head(call.elapsed_ms(), SWITCHING_PROTOCOLS, source="mock"))
            await reply.finish(Ending(call.elapsed_ms()))
        else:
            await answer_at_once(call, reply, "mock", 200, errand(call.request))

    def _spelled(self, dialect: Dialect, request: Request) -> Spelled:
        prompt = PromptReader(dialect).read(request)
        prompt.messages[:0] = self._histories.get(prompt.continues or "", [])
        turn = Turn() if only_warms_up(request) else self._turn(prompt, request)
        self._answers += 1
        if not (spelled := spell(turn, dialect, request, self._answers)):
            raise _NoAnswerError(f"a script cannot answer in the dialect {dialect.name}")
        if dialect.name == "openai-responses":
            uses = [ToolUse(None, name, arguments) for name, arguments in turn.calls]
            history = [*prompt.messages, Message("assistant", turn.text, tool_uses=uses)]
            self._histories[f"resp_{self._answers}"] = history
            if prompt.continues and dig(request.body, "conversation"):
                self._histories[prompt.continues] = history
        return spelled

    def _turn(self, prompt: Prompt, request: Request) -> Turn:
        conversation = Conversation(self._turns, prompt)
        if (place := conversation.next_turn()) is None:
            raise _NoAnswerError(self._why_none_fits(conversation, prompt))
        turn, offered = self._turns[place], _offered_names(prompt, request)
        return Turn(turn.say, [(_name(each.tool, offered), each.arguments) for each in turn.call])

    def _why_none_fits(self, conversation: Conversation, prompt: Prompt) -> str:
        toolless = "" if prompt.tools else ", which offers no tools"
        last = shorten(conversation.last[-1], 200) if conversation.last else ""
        return (
            f"no turn of the script fits a request to {prompt.model or 'the model'}{toolless}. "
            f"Its conversation has had {len(conversation.had)} of "
            f"{count(len(self._turns), 'turn')}, and ends with: {last!r}"
        )


def _opens_socket(request: Request) -> bool:
    is_upgrade = header(request.headers, "sec-websocket-version") is not None
    return is_upgrade and bare_url(request.url).endswith("/responses")


def _offered_names(prompt: Prompt, request: Request) -> list[str]:
    """A tool in a namespace goes by both, with a dot between."""
    grouped = [
        (group.get("name"), tool.get("name"))
        for group in objects(dig(request.body, "tools"))
        for tool in objects(group.get("tools"))
    ]
    inner = {name for _, name in grouped}
    plain = [tool.name for tool in prompt.tools if tool.name not in inner]
    deferred = [name for each in prompt.messages for name in _DEFERRED_TOOL.findall(each.text)]
    return list(dict.fromkeys(plain + [f"{group}.{name}" for group, name in grouped] + deferred))


def _name(tool: str, offered: list[str]) -> str:
    """One that is not on offer is called all the same, as models do."""
    names = offered_as(tool, offered) or [tool]
    if len(names) > 1:
        raise _NoAnswerError(f"the script's tool {tool} could be {' or '.join(names)}: name one")
    return names[0]
