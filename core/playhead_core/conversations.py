"""Groups a run's model calls into conversations, from the traffic alone.

A *conversation* is a series of calls, each of which goes on from the one before. It may pass from
one agent to another. An *agent* is known by its system prompt and its tools. A conversation that
works for another has a *parent*, and a *role* that says how. There are four steps.

1. **Link** each call to the one that it goes on from (`_Linker`). A call names that one by the
   provider's id, repeats it after a failure, or ends its history with a copy of its reply. Replies
   are filed by the whole history before them, and also by less, for agents that trim or edit
   theirs. Of equal candidates the latest that nothing has continued is taken, which keeps apart
   users who say the same.
2. **Bridge** the places where a history starts afresh (`_bridge_*`): a reply that is thrown away, a
   handoff that filters the history, a compaction that replaces it with a summary, and an agent
   that writes it all into one message.
3. **Cut** the trees of links into conversations (`_goes_on`). A guardrail that is shown the user's
   history is linked to it, but is a branch, and no part of it.
4. **Attach** conversations to their parents (`_Parents`). One that starts while a tool call is
   open, and quotes its arguments or is quoted in its result, is a sub-agent. Of two that quote each
   other's question or reply, the lesser works for the greater: see `_Standing`. If neither is the
   lesser, the later is a `step`, and the traffic does not say whose reply the user got.

Request headers may state any of this outright, and then they decide.

Every step is a look-up in a dictionary or a `QuoteIndex`, or a scan of a bounded window. A resent
message is read once, and after that only its pointer is compared. So the time is close to linear in
the number of calls, however many users there are.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from math import inf
from operator import attrgetter
from typing import Literal, cast, get_args
from urllib.parse import unquote

from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import Json, dig, mapping, string
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.protocols.dialects.neutral import Message, Prompt, ToolUse
from playhead_core.protocols.dialects.shapes import joined
from playhead_core.quotes import Quote, QuoteIndex, excerpt, spaced, words
from playhead_core.words import shorten

type Role = Literal[
    "main", "step", "subagent", "guardrail", "title", "summary", "embedding", "auxiliary"
]

# How many calls are searched where no index applies.
_WINDOW = 100
# With this many words, two texts are not equal by chance.
_DISTINCT_WORDS = 6
_SYSTEM_ROLES = ("system", "developer")
# The header that marks a coding agent's sub-agent, and the one that identifies it.
_SUBAGENT_HEADERS = {
    "x-claude-code-agent-id": "x-claude-code-agent-id",
    "x-codex-parent-thread-id": "thread-id",
    "x-parent-session-id": "x-session-id",
}
_AGENT_ARGUMENTS = ("subagent_type", "agent_type", "agent_name", "agent", "task_name", "coworker")
_HANDOFF = re.compile(r"(?:transfer|hand_?off)_?(?:back_)?to_(.+)", re.IGNORECASE)
# Tools that only give a reply its structure.
_OUTPUT_TOOL = re.compile(r"final_result\w*|json|json_tool_call|StructuredOutput|[A-Z]\w*Output")
# Dates, counters and ids, which differ between one agent's system prompts.
_VARYING = re.compile(r"^x-anthropic-billing-header:.*|\d\w*", re.MULTILINE)
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)

# What the start of a call's instructions says that it is for.
_CUE_CHARACTERS = 400
_CUES: dict[Role, re.Pattern[str]] = {
    "title": re.compile(r"\b(?:generate|write|create|suggest|give|a)\b[^.\n]{0,60}\btitle\b"),
    "guardrail": re.compile(
        r"\ban? (?:\w+ ){0,2}guardrail\b"
        r"|\bmoderat(?:or|ion|e this|e the)|jailbreak|prompt injection"
        r"|\ban? (?:\w+ ){0,2}(?:judge|grader|evaluator)\b"
        r"|\b(?:safety|policy|compliance|content|pii) (?:check|review|filter|classif)"
        r"|\b(?:check|verify|determine|decide|assess|review|evaluate|judge) (?:if|whether|that)"
        r" (?:the|this) (?:\w+.s )?(?:following|user|input|output|message|reply|response|answer"
        r"|text|assistant|agent|request)"
    ),
    "summary": re.compile(r"summar|compact|context extraction"),
}
# An agent's request for a summary of its own history, as opposed to that of a document.
_RECAP = re.compile(
    r"summar\w+ (?:\w+ ){0,6}(?:conversation|chat|messages)\b( above)?", re.IGNORECASE
)
_VERDICT = re.compile(
    r"\W*(?:(?:un|not )?safe|pass(?:ed)?|fail(?:ed)?|allow(?:ed)?|block(?:ed)?|approved?|rejected"
    r"|(?:in)?valid|(?:non-)?compliant|clean|flagged|(ok|yes|no|true|false))(?:\W*|\s+s\d.*)",
    re.IGNORECASE | re.DOTALL,
)
_GROUNDS = re.compile(r"reason|expla|rational|categor|violat|issue|feedback|confiden|score|verdict")


@dataclass(eq=False)
class Conversation:
    # Counts a run's conversations from 0, as they begin.
    number: int
    calls: list[DecodedCall]
    role: Role = "main"
    agent: str | None = None
    # What the user, or the parent, said to it: one text for each turn.
    questions: list[str] = field(default_factory=list)
    parent: "Conversation | None" = None
    # The parent's call that it belongs to, and the tool call of that reply which started it.
    parent_seq: int | None = None
    parent_use: ToolUse | None = None
    # Whether the user may have got its reply.
    may_answer: bool = True

    @property
    def top(self) -> "Conversation":
        """Return the top-level conversation that this works for, which may be itself."""
        found = self
        while found.parent:
            found = found.parent
        return found

    @property
    def last_said(self) -> DecodedCall | None:
        """Return its last call whose reply has text."""
        return next((it for it in reversed(self.calls) if it.reply.message.text.strip()), None)


class Conversations:
    """The conversations of one run."""

    def __init__(self, exchanges: Iterable[Exchange], calls: Iterable[DecodedCall]) -> None:
        by_seq = {each.seq: each for each in exchanges}
        self._linker = _Linker()
        turns = [self._linker.add(call, by_seq[call.seq]) for call in calls]
        texts = _Texts(turns)
        _bridge_repeats(turns)
        _bridge_handoffs(turns)
        _bridge_restarts(turns, texts)
        self._threads = _Parents(_cut(turns), texts).attached()
        self.all = [thread.conversation for thread in self._threads]
        self._of = {call.seq: each for each in self.all for call in each.calls}
        # For a call that goes on from another of its conversation, that call. Both are by `seq`.
        self.previous = {
            turn.seq: turn.previous.seq
            for turn in turns
            if turn.previous and turn.previous.thread is turn.thread
        }

    def of(self, seq: int) -> Conversation | None:
        """Return the conversation of a model call, or None for any other exchange."""
        return self._of.get(seq)

    def number(self, seq: int | None) -> int | None:
        return self._of[seq].number if seq is not None and seq in self._of else None

    def like(self, conversation: Conversation) -> list[Conversation]:
        """Return the conversations that have this one's role and first agent, itself included."""
        first = self._threads[conversation.number].first
        return [
            each.conversation
            for each in self._threads
            if each.conversation.role == conversation.role and each.first.is_like(first)
        ]

    def is_next(self, later: Conversation, earlier: Conversation) -> bool:
        """Tell whether one agent was given a new question, once it had answered an earlier one."""
        first, last = self._threads[later.number].first, self._threads[earlier.number].last
        quoted = spaced(excerpt(last.said)) in spaced(first.opening)
        is_users = later.role == earlier.role == "main"
        return is_users and first.is_like(last) and last.ended < first.seq and not quoted

    def candidates_for(self, call: DecodedCall) -> set[Conversation]:
        """Return the conversations in which a call of another run would most likely stand."""
        live = self._linker.read(call)
        previous = self._linker.find(live)
        turns = (previous.next or [previous]) if previous else [it.first for it in self._threads]
        likeness = {
            turn: (turn.system == live.system)
            + (turn.tools == live.tools)
            + (turn.question == live.question)
            for turn in turns
        }
        best = max(likeness.values(), default=0)
        return {self._of[turn.seq] for turn in turns if likeness[turn] == best}


class _Standing(IntEnum):
    """How much a conversation looks like the user's own."""

    # Its instructions ask for a verdict, and its reply is one.
    VERDICT = 0
    # One of those two; or it writes a title, or a summary of a conversation.
    LIKELY_VERDICT = 1
    ONE_REPLY = 2
    # It has tools, or several turns.
    AGENT = 3


@dataclass(eq=False)
class _Turn:
    """A model call, with what the steps find out about it."""

    call: DecodedCall
    seq: int
    # Its agent: the system prompt less what varies, and the names of the tools that do work.
    system: str
    tools: frozenset[str]
    # At N, a hash of the history in its first N messages.
    prefixes: list[int]
    # Where the messages begin that came after the model's last turn.
    news_at: int
    stated: dict[str, str] = field(default_factory=dict)
    # It brought no whole reply, or an empty one.
    failed: bool = False
    # The last exchange that had begun when it ended.
    ended: int = 0
    # A hash of its history.
    asked: int = 0
    previous: "_Turn | None" = None
    next: "list[_Turn]" = field(default_factory=list)
    is_continued: bool = False
    # A later call has its reply in place of the history.
    is_compaction: bool = False
    thread: "_Thread" = field(init=False)

    def follow(self, previous: "_Turn") -> None:
        if self.previous:
            self.previous.next.remove(self)
        self.previous = previous
        previous.next.append(self)

    def is_like(self, other: "_Turn") -> bool:
        """Tell whether one agent made both calls. It may change its prompt or its tools."""
        if self.system == other.system and (self.system or self.tools == other.tools):
            return True
        return bool(self.tools) and self.tools == other.tools

    @property
    def is_embedding(self) -> bool:
        return self.call.dialect.name == "embeddings"

    @property
    def news(self) -> list[Message]:
        return self.call.prompt.messages[self.news_at :]

    @property
    def uses(self) -> list[ToolUse]:
        return [use for use in self.call.reply.message.tool_uses if not use.hosted]

    @cached_property
    def question(self) -> str:
        """Return what the user said since the model's last turn."""
        said = (it.text for it in reversed(self.news) if it.role == "user" and not it.tool_results)
        return next(filter(None, (_REMINDER.sub("", text).strip() for text in said)), "")

    @cached_property
    def said(self) -> str:
        """Return the reply's text, or the structured reply that it gave as a last tool call."""
        if len(self.uses) == 1 and _OUTPUT_TOOL.fullmatch(self.uses[0].name):
            return jsonvalue.as_text(self.uses[0].arguments)
        return self.call.reply.message.text.strip()

    @cached_property
    def opening(self) -> list[str]:
        """Return the words in which a call that starts afresh may quote others."""
        return words("\n".join(each.text for each in self.call.prompt.messages))

    @cached_property
    def system_words(self) -> frozenset[str]:
        return frozenset(self.system[:_CUE_CHARACTERS].split())

    @property
    def instructions(self) -> str:
        return f"{self.system[:_CUE_CHARACTERS]}\n{self.question[:_CUE_CHARACTERS]}".lower()

    @cached_property
    def cue(self) -> Role | None:
        """Return what its instructions say that it is for."""
        if self.said.endswith("</summary>") or (
            _RECAP.search(self.instructions) and not self.tools
        ):
            return "summary"
        found = [role for role, cue in _CUES.items() if cue.search(self.instructions)]
        if len(self.said.split()) > 15 and "title" in found:
            found.remove("title")
        return found[0] if found else None

    @cached_property
    def standing(self) -> _Standing:
        fields = mapping(_structured(self.said))
        flags = [key for key, value in fields.items() if isinstance(value, bool)]
        rest = fields.keys() - flags
        word = _VERDICT.fullmatch(self.said)
        # A plain yes or no may just as well answer a user's later question.
        if word and word[1] and self.news_at and self.question and not self.cue:
            word = None
        is_verdict = bool(word or (flags and all(map(_GROUNDS.search, rest))))
        if self.cue == "guardrail" and (is_verdict or flags):
            return _Standing.VERDICT
        if self.tools:
            return _Standing.AGENT
        if is_verdict or self.cue in ("guardrail", "title") or _RECAP.search(self.instructions):
            return _Standing.LIKELY_VERDICT
        return _Standing.ONE_REPLY


# Step 1


class _Linker:
    def __init__(self) -> None:
        # By `id()`, since a resent message is the same object. Each is kept alive for that.
        self._keys: dict[int, int] = {}
        self._kept_alive: list[Message] = []
        # The latest history of each conversation and its prefixes, by its agent and last message.
        self._latest: dict[tuple[str, int], tuple[list[Message], list[int]]] = {}
        self._systems: dict[tuple[str, ...], str] = {}
        self._replies: dict[int, list[_Turn]] = defaultdict(list)
        self._by_id: dict[str, _Turn] = {}
        self._by_stated: dict[str, _Turn] = {}
        self._failed: dict[int, _Turn] = {}
        # Histories that a first call brought with it, such as examples. No call here gave those.
        self._brought: set[int] = set()

    def read(self, call: DecodedCall) -> _Turn:
        messages = call.prompt.messages
        start = next((at for at, it in enumerate(messages) if self._key(it)), len(messages))
        system = tuple(each.text for each in messages[:start])
        if system not in self._systems:
            self._systems[system] = _VARYING.sub("", "\n".join(system)).strip()
        names = (tool.name for tool in call.prompt.tools)
        tools = frozenset(name for name in names if not _OUTPUT_TOOL.fullmatch(name))
        news_at = next(_model_turns(messages), (0, 0))[1]
        prefixes = self._prefixes(messages, start, self._systems[system])
        return _Turn(call, call.seq, self._systems[system], tools, prefixes, news_at)

    def add(self, call: DecodedCall, exchange: Exchange) -> _Turn:
        turn = self.read(call)
        turn.stated = _stated(exchange)
        turn.ended = turn.seq + (exchange.ending.overlaps if exchange.ending else 0)
        if turn.is_embedding:
            return turn
        reply = call.reply
        is_whole = reply.complete and not reply.error and (exchange.status or 0) < 400
        turn.failed = not (is_whole and _marks(reply.message))
        name, previous = turn.stated.get("conversation"), self.find(turn)
        if name and not (previous and previous.stated.get("conversation") == name):
            previous = self._by_stated.get(name)
        if previous:
            turn.follow(previous)
            previous.is_continued |= (
                turn.is_like(previous) or turn.standing > _Standing.LIKELY_VERDICT
            )
        elif turn.news_at:
            self._brought.add(turn.prefixes[turn.news_at])
        if name:
            self._by_stated[name] = turn
        self._file(turn)
        # They would take memory that grows with the square of a conversation's length.
        turn.prefixes = []
        return turn

    def find(self, turn: _Turn) -> _Turn | None:
        """Return the call that this one goes on from."""
        prompt, prefixes = turn.call.prompt, turn.prefixes
        # The user may add a message after a failure.
        for history in reversed(prefixes[-2:]):
            failed = self._failed.get(hash((history, prompt.continues)))
            if failed and not failed.is_continued and failed.is_like(turn):
                return failed
        if prompt.continues:
            return self._by_id.get(prompt.continues)
        # The last of the model's turns may be one that the agent made up.
        for _, (start, end) in zip(range(3), _model_turns(prompt.messages), strict=False):
            if prefixes[end] in self._brought:
                break
            copy = joined(prompt.messages[start:end], "")
            for key in self._reply_keys(turn, start, copy):
                if found := self._replies.get(key):
                    while len(found) > 1 and found[-1].is_continued:
                        found.pop()
                    return found[-1]
        return None

    def _file(self, turn: _Turn) -> None:
        prompt, reply = turn.call.prompt, turn.call.reply
        turn.asked = hash((turn.prefixes[-1], prompt.continues))
        if turn.failed:
            self._failed[turn.asked] = turn
        # The id of a conversation that the provider keeps stands for its latest call.
        kept = self._by_id.get(prompt.continues or "")
        if prompt.continues and not (kept and kept.call.reply.id == prompt.continues):
            self._by_id[prompt.continues] = turn
        if reply.id:
            self._by_id[reply.id] = turn
        if _marks(reply.message):
            # A reply that the agent began, or that was paused, comes back as one turn.
            start, end = next(_model_turns(prompt.messages), (0, -1))
            length = start if end == len(prompt.messages) else len(prompt.messages)
            for key in self._reply_keys(turn, length, reply.message):
                self._replies[key].append(turn)

    def _reply_keys(self, turn: _Turn, length: int, reply: Message) -> Iterator[int]:
        """Yield the keys of a reply to a call's first `length` messages, the surest first."""
        whole, system, marks = turn.prefixes[length], turn.system, _marks(reply)
        before = map(turn.call.prompt.messages.__getitem__, reversed(range(length)))
        last = next(filter(None, map(self._key, before)), 0)
        for context in (("agent's history", whole, system), ("history", whole), ("last", last)):
            yield from (hash((context, mark)) for mark, _ in marks)
        # The agent may keep only a part of the reply.
        yield hash(("any reply", whole, system))
        yield from (hash(("agent", system, mark)) for mark, _ in marks)
        yield from (hash(mark) for mark, is_unique in marks if is_unique)

    def _prefixes(self, messages: list[Message], start: int, system: str) -> list[int]:
        """Hash each prefix of a history, going on from those of the history that it extends."""
        history, prefixes = messages[start:], [0]
        for message in reversed(history[-_WINDOW:]):
            earlier = self._latest.get((system, id(message)))
            if earlier and history[: len(earlier[0])] == earlier[0]:
                prefixes = self._latest.pop((system, id(message)))[1]
                break
        for key in map(self._key, history[len(prefixes) - 1 :]):
            prefixes.append(hash((prefixes[-1], key)) if key else prefixes[-1])
        if history:
            self._latest[system, id(history[-1])] = history, prefixes
        return [0] * start + prefixes

    def _key(self, message: Message) -> int:
        """Hash a message, or return 0 for one that is no part of the history."""
        if id(message) not in self._keys:
            results = tuple(each.text for each in message.tool_results)
            names = tuple(use.name for use in message.tool_uses)
            content = (message.text.strip(), names, results)
            is_history = message.role not in _SYSTEM_ROLES and any(content)
            self._keys[id(message)] = hash(content) if is_history else 0
            self._kept_alive.append(message)
        return self._keys[id(message)]


def _model_turns(messages: Sequence[Message]) -> Iterator[tuple[int, int]]:
    """Yield where each of the model's turns starts and ends in a history, the latest first."""
    end = len(messages)
    while end:
        start = end
        while start and messages[start - 1].role == "assistant":
            start -= 1
        if any(each.text or each.tool_uses for each in messages[start:end]):
            yield start, end
        end = min(start, end - 1)


def _marks(reply: Message) -> list[tuple[Hashable, bool]]:
    """List what a reply and the agent's copy of it may share, and whether it is unique alone."""
    marks: list[tuple[Hashable, bool]] = []
    for use in reply.tool_uses[:1]:
        call = use.name, hash(jsonvalue.dump(use.arguments, sort_keys=True))
        marks += [((use.id, call), bool(use.id)), ((use.id, use.name), False), (call, False)]
    if text := reply.text.split():
        marks.append((hash("".join(text)), len(text) >= _DISTINCT_WORDS))
    return marks


def _stated(exchange: Exchange) -> dict[str, str]:
    headers = dict(exchange.request.headers)
    stated = {
        key: unquote(value)
        for key in ("conversation", "parent", "agent", "role")
        if (value := headers.get(f"x-playhead-{key}"))
    }
    if stated.get("role") not in get_args(Role.__value__):
        stated.pop("role", None)
    if headers.get("x-claude-code-request-class") == "compaction":
        stated.setdefault("role", "summary")
    for marker, name in _SUBAGENT_HEADERS.items():
        if marker in headers and name in headers:
            return {"conversation": headers[name], "role": "subagent"} | stated
    return stated


# Step 2


class _Texts:
    """Indexes what the calls said and were asked. A run with one conversation needs neither."""

    def __init__(self, turns: Sequence[_Turn]) -> None:
        self._turns = [turn for turn in turns if not turn.is_embedding]

    @cached_property
    def replies(self) -> QuoteIndex[_Turn]:
        return QuoteIndex(
            (turn.seq, turn, text) for turn in self._turns for text in _quotable(turn.said)
        )

    @cached_property
    def questions(self) -> QuoteIndex[_Turn]:
        return QuoteIndex((turn.seq, turn, turn.question) for turn in self._turns)

    def earlier_replies(self, turn: _Turn) -> list[Quote[_Turn]]:
        quotes = self.replies.quoted_in(turn.opening, turn.seq)
        # A question that was put to both is not the reply of one, though that may echo it.
        return [
            each
            for each in quotes
            if each.place < turn.seq and each.text not in spaced(excerpt(each.source.question))
        ]


def _quotable(reply: str) -> list[str]:
    """List the parts of a reply that an agent may pass on: all of it, a field, or its summary."""
    _, tag, summary = reply.rpartition("<summary>")
    fields = _strings(_structured(reply))
    return [reply, *sorted(fields, key=len)[-1:], *([summary.partition("</")[0]] if tag else [])]


def _structured(reply: str) -> Json:
    try:
        return jsonvalue.parse_container(reply.strip("`").removeprefix("json"))
    except LimitError:
        return None


def _strings(value: Json, depth: int = 3) -> list[str]:
    if isinstance(value, dict | list) and depth:
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _strings(item, depth - 1)]
    return [value] if isinstance(value, str) else []


def _is_afresh(turn: _Turn) -> bool:
    return not (turn.previous or turn.is_embedding or "conversation" in turn.stated)


def _bridge_repeats(turns: Sequence[_Turn]) -> None:
    """Link each first call that is made again because the agent threw away its tool calls."""
    dropped: dict[tuple[int, str], _Turn] = {}
    for turn in turns:
        if _is_afresh(turn) and (earlier := dropped.pop((turn.asked, turn.system), None)):
            turn.follow(earlier)
        if turn.uses and not turn.next and not _OUTPUT_TOOL.fullmatch(turn.uses[0].name):
            dropped[turn.asked, turn.system] = turn


def _bridge_handoffs(turns: Sequence[_Turn]) -> None:
    """Link each handoff that nothing answered to the next agent that has the same question."""
    for at, turn in enumerate(turns):
        if turn.next or not any(_HANDOFF.fullmatch(use.name) for use in turn.uses):
            continue
        asked = turn
        while not asked.question and asked.previous:
            asked = asked.previous
        question = spaced(excerpt(asked.question))
        for later in turns[at + 1 : at + _WINDOW]:
            is_free = _is_afresh(later) or (later.previous and later.previous is asked.previous)
            is_agent = not later.is_like(turn) and later.standing > _Standing.LIKELY_VERDICT
            if is_free and is_agent and question in spaced(later.opening):
                later.follow(turn)
                break


def _bridge_restarts(turns: Sequence[_Turn], texts: _Texts) -> None:
    """Link each call that has a summary or a transcript in place of its history."""
    for turn in turns:
        # The summary may stand in the new history as the model's own turn.
        if (summary := turn.previous) and summary.previous and not turn.is_like(summary):
            is_shorter = len(turn.call.prompt.messages) <= len(summary.call.prompt.messages)
            if is_shorter and summary.cue == "summary" and turn.is_like(summary.previous):
                summary.is_compaction = True
                turn.follow(summary.previous)
    for turn in filter(_is_afresh, turns[1:]):
        for quote in sorted(texts.earlier_replies(turn), key=lambda each: -each.place):
            source = quote.source
            if source.is_continued:
                continue
            is_summary = source.cue == "summary" and quote.length >= _DISTINCT_WORDS
            if is_summary and (summarised := _summarised(source, turn, texts)):
                source.is_compaction = source.is_continued = True
                turn.follow(summarised)
                break
            if _is_transcript(turn, source):
                source.is_continued = True
                turn.follow(source)
                break


def _summarised(summary: _Turn, restart: _Turn, texts: _Texts) -> _Turn | None:
    """Return the last call that a summary covers, if the same agent restarts from that summary."""
    if summary.previous:
        covered = [summary.previous]
    else:
        asked = texts.questions.quoted_in(summary.opening, summary.seq)
        covered = [each.source for each in (*texts.earlier_replies(summary), *asked)]
    alike = (each for each in covered if each.seq < summary.seq and each.is_like(restart))
    last = max(alike, key=attrgetter("seq"), default=None)
    while last and (later := [it for it in last.next if it.seq < summary.seq and it.is_like(last)]):
        last = later[-1]
    return last


def _is_transcript(turn: _Turn, earlier: _Turn) -> bool:
    """Tell whether a prompt is an earlier one, with that one's reply written into it."""
    if not turn.is_like(earlier) or turn.question == earlier.question:
        return False
    # The earlier prompt may end in words that invite the reply, and that the agent drops.
    start = words(earlier.question)
    start = start[: max(1, len(start) - 3, len(start) * 3 // 4)]
    return spaced(words(turn.question)).startswith(spaced(start))


# Step 3


@dataclass(eq=False)
class _Thread:
    """A conversation, with what the last step needs to know of it."""

    turns: list[_Turn]
    conversation: Conversation

    @property
    def first(self) -> _Turn:
        return self.turns[0]

    @property
    def last(self) -> _Turn:
        return self.turns[-1]

    @cached_property
    def standing(self) -> _Standing:
        if self.first.stated.get("role") == "main":
            return _Standing.AGENT
        answered = [turn for turn in self.turns if not turn.failed] or self.turns
        if len(answered) > 1 and answered[-1].standing is not _Standing.VERDICT:
            return _Standing.AGENT
        return answered[-1].standing


def _cut(turns: Sequence[_Turn]) -> list[_Thread]:
    threads: list[_Thread] = []
    for turn in turns:
        if turn.previous and _goes_on(turn, turn.previous):
            turn.thread = turn.previous.thread
        else:
            turn.thread = _Thread([], Conversation(len(threads), []))
            threads.append(turn.thread)
        turn.thread.turns.append(turn)
    return threads


def _goes_on(turn: _Turn, previous: _Turn) -> bool:
    """Tell whether a call continues the conversation whose history it has, or branches off."""
    name, earlier_name = (each.stated.get("conversation") for each in (turn, previous))
    if name or earlier_name:
        return name == earlier_name
    if turn.is_compaction or turn.stated.get("role") not in (
        None,
        "main",
        previous.stated.get("role"),
    ):
        return False
    if turn.is_like(previous):
        return not _is_aside(turn, previous)
    others = [
        each
        for each in previous.next[-_WINDOW:]
        if each is not turn and not (each.is_compaction or _is_aside(each, previous))
    ]
    if turn.standing is _Standing.VERDICT or any(each.is_like(previous) for each in others):
        return False
    if previous.uses:
        return True
    if turn.next:
        return True
    is_better = (each.next or each.standing > turn.standing for each in others)
    if turn.standing is _Standing.LIKELY_VERDICT or any(is_better):
        return False
    return bool(turn.question) and bool(turn.tools or not previous.tools)


def _is_aside(turn: _Turn, previous: _Turn) -> bool:
    """Tell whether a call asks for a title, summary or verdict that is kept out of the history."""
    if turn.next or turn.failed or not turn.question or not turn.cue:
        return False
    others = (each for each in previous.next[-_WINDOW:] if each.question != turn.question)
    recap = _RECAP.search(turn.question[:_CUE_CHARACTERS])
    return bool(recap and recap[1]) or any(each.next or each.seq > turn.seq for each in others)


# Step 4


@dataclass(eq=False)
class _OpenUse:
    """A tool call, from the reply that asks for it to the request that reports its result."""

    turn: _Turn
    use: ToolUse
    reported: _Turn | None
    is_taken: bool = False

    def spans(self, thread: _Thread) -> bool:
        end = self.reported.seq if self.reported else inf
        return self.turn.seq < thread.first.seq and thread.last.seq < end

    @cached_property
    def result(self) -> str:
        news = self.reported.news if self.reported else []
        results = [result for message in news for result in message.tool_results]
        own = [each for each in results if each.use_id == self.use.id] or results
        return spaced(words("\n".join(each.text for each in own)))

    def returns(self, thread: _Thread) -> bool:
        """Tell whether the tool's result quotes a conversation's last reply."""
        parts = filter(None, map(excerpt, _quotable(thread.last.said)))
        return self.spans(thread) and any(spaced(part) in self.result for part in parts)


class _Parents:
    def __init__(self, threads: list[_Thread], texts: _Texts) -> None:
        self._threads = threads
        self._texts = texts
        self._turns = sorted((it for each in threads for it in each.turns), key=attrgetter("seq"))
        self._uses = [
            _OpenUse(turn, use, next((it for it in turn.next if it.thread is turn.thread), None))
            for turn in self._turns
            for use in turn.uses
        ]
        self._by_use_id = {each.use.id: each for each in self._uses}
        self._by_name = {each.first.stated.get("conversation"): each for each in threads}
        # The agent that the users talk to. Another user's first call must not pass for its tool's.
        agents = (each.first for each in threads if each.standing is _Standing.AGENT)
        self._lead = next(agents, None)
        # The agents that have worked for each call, so that users who say the same get one each.
        self._served: set[tuple[_Turn, str]] = set()

    def attached(self) -> list[_Thread]:
        """Give each conversation its parent and role, and return them in order, numbered."""
        threads = self._threads
        if len(threads) > 1:
            free = [each for each in threads if not self._attach_as_stated(each)]
            free = [each for each in free if not self._attach_to_tool(each)]
            related = self._related(free)
            for thread in sorted(free, key=attrgetter("standing")):
                _ = self._attach_to_related(thread, related[thread]) or self._attach_by_time(thread)
        threads = _with_embeddings_joined(threads)
        for number, thread in enumerate(threads):
            _describe(thread, number)
        return threads

    def _attach(
        self, thread: _Thread, parent: _Turn, role: Role, use: _OpenUse | None = None
    ) -> bool:
        conversation = thread.conversation
        # An embedding has no reply to work for, and nothing may work for itself.
        if parent.is_embedding or self._is_below(parent.thread.conversation, conversation):
            return False
        conversation.parent, conversation.parent_seq = parent.thread.conversation, parent.seq
        conversation.role, conversation.may_answer = role, role == "step"
        self._served.add((parent, thread.first.system))
        if use:
            use.is_taken = True
            conversation.parent_use = use.use
            # If the parent never heard the result, the agent may have handed it to the user.
            conversation.may_answer = role == "subagent" and use.reported is None
        return True

    @staticmethod
    def _is_below(lower: Conversation | None, upper: Conversation) -> bool:
        while lower and lower is not upper:
            lower = lower.parent
        return lower is upper

    def _attach_as_stated(self, thread: _Thread) -> bool:
        stated = thread.first.stated
        if (name := stated.get("parent")) is None:
            return stated.get("role") == "main"
        if use := self._by_use_id.get(name):
            return self._attach(thread, use.turn, "subagent", use)
        if parent := self._by_name.get(name):
            before = bisect_left(parent.turns, thread.first.seq, key=attrgetter("seq"))
            return self._attach(thread, parent.turns[max(0, before - 1)], "subagent")
        return False

    @cached_property
    def _arguments(self) -> QuoteIndex[_OpenUse]:
        return QuoteIndex(
            (each.turn.seq, each, text)
            for each in self._uses
            for text in sorted(_strings(each.use.arguments), key=len)[-3:]
        )

    def _open_around(self, thread: _Thread) -> list[_OpenUse]:
        """List the tool calls that were open for the whole of a conversation, the latest first."""
        at = bisect_left(self._uses, thread.first.seq, key=attrgetter("turn.seq"))
        recent, last = self._uses[max(0, at - _WINDOW) : at], thread.last.seq
        return [it for it in reversed(recent) if not it.reported or last < it.reported.seq]

    @cached_property
    def _unprompted(self) -> set[tuple[str, frozenset[str]]]:
        """Return the agents that have users of their own, since they run with no tool call open."""
        return {
            (each.first.system, each.first.tools)
            for each in self._threads
            if each.standing is _Standing.AGENT and not self._open_around(each)
        }

    def _is_users(self, thread: _Thread) -> bool:
        first = thread.first
        return bool(self._lead and first.is_like(self._lead) and "role" not in first.stated)

    def _attach_to_tool(self, thread: _Thread) -> bool:
        first = thread.first
        if not self._uses or (first.is_embedding and len(first.news) > _DISTINCT_WORDS):
            return False
        asked = words(first.question)
        given = [
            quote.source
            for quote in self._arguments.quoted_in(first.opening, first.seq)
            if quote.place < first.seq
            and (quote.length >= _DISTINCT_WORDS or quote.text in spaced(asked))
            and (
                (quote.source.spans(thread) and quote.length * 3 >= min(len(asked), 18))
                or quote.source.returns(thread)
                # One that runs in the background outlasts its tool call.
                or first.stated.get("role") == "subagent"
            )
        ]
        returned = [each for each in given if each.returns(thread)]
        if self._is_users(thread):
            given = returned
        elif not given and thread.standing > _Standing.LIKELY_VERDICT:
            given = returned = [each for each in self._open_around(thread) if each.returns(thread)]
        if not returned and thread.standing <= _Standing.LIKELY_VERDICT:
            # A guardrail on the user's question may start late, and hold the tool's argument too.
            given = [each for each in given if each.turn.question != first.question]
        if use := min(returned or given, key=attrgetter("is_taken"), default=None):
            role = "subagent" if returned else _role(thread, "subagent")
            return self._attach(thread, use.turn, role, use)
        return False

    def _related(self, threads: list[_Thread]) -> dict[_Thread, list[tuple[_Turn, bool]]]:
        """List the calls that each one quotes or is quoted by, and whether it has their reply."""
        related: dict[_Thread, list[tuple[_Turn, bool]]] = defaultdict(list)
        quoted_by: dict[_Thread, list[tuple[_Turn, bool]]] = defaultdict(list)
        for thread in threads:
            first, found = thread.first, related[thread]
            if first.previous:
                # With a new question, it belongs to the call that answers that question.
                beside = (it for it in first.previous.next if it.thread is first.previous.thread)
                found += [(it, False) for it in beside if it.question == first.question][:1]
                found.append((first.previous, True))
            elif not first.is_embedding or len(first.news) == 1:
                replies = self._texts.earlier_replies(first)
                questions = self._texts.questions.quoted_in(first.opening, first.seq)
                found += [(it.source, True) for it in replies if _may_serve(first, it, True)]
                found += [(it.source, False) for it in questions if _may_serve(first, it, False)]
            for other, _ in found:
                quoted_by[other.thread].append((first, False))
        return {thread: related[thread] + quoted_by[thread] for thread in threads}

    def _attach_to_related(self, thread: _Thread, related: list[tuple[_Turn, bool]]) -> bool:
        first, standing = thread.first, thread.standing
        related = [each for each in related if each[0].thread is not thread]
        related.sort(key=lambda each: (each[0], first.system) in self._served)
        for other, has_reply in related:
            is_aside = first.previous is not None and first.is_like(other)
            if is_aside or first.is_embedding or first.is_compaction or "role" in first.stated:
                is_lesser = True
            elif standing <= _Standing.LIKELY_VERDICT:
                # A guardrail that rewrites the reply gives the user its own.
                is_rewrite = has_reply and standing and first.cue == "guardrail"
                is_rewrite = is_rewrite and _restates(thread.last.said, other.said)
                is_lesser = standing < other.thread.standing and not is_rewrite
            else:
                is_lesser = standing < other.thread.standing or bool(first.previous)
                is_lesser &= thread.last.seq < other.thread.last.seq
            if is_lesser:
                is_plain = standing is _Standing.ONE_REPLY and not first.cue
                around = (it for it in self._open_around(thread) if it.reported) if is_plain else ()
                use = next((it for it in around if it.turn.thread is other.thread), None)
                if use:
                    return self._attach(thread, use.turn, _role(thread, "subagent"), use)
                if self._attach(thread, other, _role(thread, "auxiliary")):
                    return True
        # A step works on the reply of one that the user may have heard from.
        sources = (
            it for it, has_reply in related if has_reply and it.thread.conversation.may_answer
        )
        return any(self._attach(thread, other, "step") for other in sources)

    def _attach_by_time(self, thread: _Thread) -> bool:
        """Attach a conversation that quotes nothing, where only one parent is plausible."""
        first = thread.first
        if self._is_users(thread):
            return False
        around = [each for each in self._open_around(thread) if each.reported]
        # Those of a sub-agent lie within its parent's.
        is_tools = around and (first.system, first.tools) not in self._unprompted
        if is_tools and len({each.turn.thread.conversation.top for each in around}) == 1:
            inner = [each for each in around if each.turn is around[0].turn]
            use = min(reversed(inner), key=attrgetter("is_taken"))
            return self._attach(thread, use.turn, _role(thread, "subagent"), use)
        is_probe = 1 in map(first.call.prompt.parameters.get, ("max_tokens", "max_output_tokens"))
        is_minor = thread.standing is _Standing.VERDICT or (
            first.cue == "title" and not first.tools
        )
        if not (is_probe or is_minor or first.is_compaction or "role" in first.stated):
            return False
        at = bisect_left(self._turns, first.seq, key=attrgetter("seq"))
        near = self._turns[max(0, at - _WINDOW) : at + _WINDOW]
        return any(
            self._attach(thread, other, _role(thread, "auxiliary"))
            for other in sorted(near, key=lambda each: abs(each.seq - first.seq))
            if not other.is_like(first)
            and other.thread.standing > _Standing.LIKELY_VERDICT
            and other.thread.conversation.parent is None
            and other.thread.first.stated.get("role", "main") == "main"
        )


def _may_serve(turn: _Turn, quote: Quote[_Turn], is_reply: bool) -> bool:
    """Tell whether a quote ties two calls. Two users of one agent may well say the same."""
    other = quote.source
    if turn.is_embedding:
        return True
    # A few words in a long system prompt are there by chance.
    if quote.length < _DISTINCT_WORDS and quote.text not in spaced(words(turn.question)):
        return False
    # One agent's system prompt may name each user.
    own, theirs = turn.system_words, other.system_words
    if not (turn.is_like(other) or len(own & theirs) > 2 * len(own ^ theirs)):
        return True
    if turn.tools or turn.question == other.question:
        return False
    return turn.standing <= _Standing.LIKELY_VERDICT or (
        is_reply and quote.length >= _DISTINCT_WORDS
    )


def _restates(reply: str, earlier: str) -> bool:
    old = set(words(earlier))
    return len(old) >= _DISTINCT_WORDS and len(old.intersection(words(reply))) * 2 > len(old)


def _role(thread: _Thread, otherwise: Role) -> Role:
    last = thread.last
    if last.is_compaction:
        return "summary"
    if thread.standing is _Standing.VERDICT:
        return "guardrail"
    if thread.standing is _Standing.AGENT and not thread.first.previous:
        return otherwise
    if last.cue == "summary" and otherwise == "subagent":
        return otherwise
    return last.cue or ("guardrail" if thread.standing < _Standing.ONE_REPLY else otherwise)


def _with_embeddings_joined(threads: list[_Thread]) -> list[_Thread]:
    """Make one conversation of the embeddings that serve one call, and of those that serve none."""
    kept: dict[Hashable, _Thread] = {}
    for thread in threads:
        key = thread.conversation.parent_seq, id(thread.conversation.parent_use)
        first = kept.setdefault(key if thread.first.is_embedding else thread, thread)
        if first is not thread:
            first.turns += thread.turns
    return list(kept.values())


def _describe(thread: _Thread, number: int) -> None:
    conversation, first = thread.conversation, thread.first
    conversation.number = number
    conversation.calls = [turn.call for turn in thread.turns]
    if role := "embedding" if first.is_embedding else first.stated.get("role"):
        if role != conversation.role:
            conversation.may_answer = role in ("main", "step")
        conversation.role = cast("Role", role)
    if not first.is_embedding:
        conversation.agent = _label(thread)
        conversation.questions = [it.question for it in thread.turns if _is_asked(it)]


def _is_asked(turn: _Turn) -> bool:
    """Tell whether a call has a new question: no repeat, no summary, and no note on a result."""
    if (previous := turn.previous) is None or previous.thread is not turn.thread:
        return bool(turn.question)
    if not turn.question or (previous.uses and not _OUTPUT_TOOL.fullmatch(previous.uses[0].name)):
        return False
    if previous.failed:
        return turn.question != previous.question
    earlier = previous.next[: previous.next.index(turn)]
    if any(it.thread is turn.thread and it.question == turn.question for it in earlier):
        return False
    # After a compaction, a lone message is the summary.
    said = [each for each in turn.news if each.role == "user"]
    return bool(turn.news_at or turn.call.prompt.continues or len(said) > 1 or turn.stated)


def _label(thread: _Thread) -> str | None:
    """Name a conversation's agent: as stated, as its tool call does, or by its instructions."""
    if stated := thread.first.stated.get("agent"):
        return stated
    if (use := thread.conversation.parent_use) and thread.conversation.role == "subagent":
        named = (string(dig(use.arguments, key)) for key in _AGENT_ARGUMENTS)
        return next(filter(None, named), use.name)
    uses = (use for turn in thread.turns for use in turn.uses)
    handed_to = [found[1] for use in uses if (found := _HANDOFF.fullmatch(use.name))]
    names = [_first_sentence(thread.first.call.prompt), *handed_to]
    return " → ".join(dict.fromkeys(filter(None, names))) or None


def _first_sentence(prompt: Prompt) -> str:
    system = next((each.text for each in prompt.messages[:3] if each.role in _SYSTEM_ROLES), "")
    lines = system[:2000].splitlines()
    line = next((it for it in lines if it.strip() and not it.startswith(("#", "x-anthropic"))), "")
    return shorten(line.partition(". ")[0].removesuffix("."), 60)
