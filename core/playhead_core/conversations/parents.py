"""Finds which conversation works for which, and so whose reply the user may have got.

One that starts while a tool call is open, and quotes its arguments or is quoted in its result, is a
sub-agent. Of two that quote each other's question or reply, the lesser by `Standing` works for the
greater. If neither is plainly the lesser, both may hold the answer, and checks on it cannot pass.
"""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import inf
from operator import attrgetter
from typing import NamedTuple

from playhead_core.conversations.threads import agent_named, describe, with_embeddings_joined
from playhead_core.conversations.turns import (
    CUE_CHARACTERS,
    DISTINCT_WORDS,
    WINDOW,
    Conversation,
    Role,
    Standing,
    Texts,
    Thread,
    Turn,
    quotable,
    strings,
    structured,
)
from playhead_core.protocols.dialects.neutral import ToolUse
from playhead_core.quotes import Quote, QuoteIndex, excerpt, spaced, words


@dataclass(eq=False)
class _OpenUse:
    """A tool call, from the reply that asks for it to the request that reports its result."""

    turn: Turn
    use: ToolUse
    reported: Turn | None
    is_taken: bool = False

    def spans(self, thread: Thread) -> bool:
        end = self.reported.seq if self.reported else inf
        return self.turn.seq < thread.first.seq and thread.last.seq < end

    @cached_property
    def result(self) -> str:
        news = self.reported.news if self.reported else []
        results = [result for message in news for result in message.tool_results]
        own = [each for each in results if each.use_id == self.use.id] or results
        return spaced(words("\n".join(each.text for each in own)))

    def returns(self, thread: Thread) -> bool:
        """Tell whether the tool's result quotes a conversation's last reply."""
        parts = filter(None, map(excerpt, quotable(thread.last.said)))
        return self.spans(thread) and any(spaced(part) in self.result for part in parts)


class _Tie(NamedTuple):
    """A call that a conversation quotes, or is quoted by."""

    turn: Turn
    # The conversation was given that call's reply.
    has_reply: bool


class Parents:
    def __init__(self, threads: list[Thread], texts: Texts) -> None:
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
        agents = (each.first for each in threads if each.standing is Standing.AGENT)
        self._lead = next(agents, None)
        # The agents that have worked for each call, so that users who say the same get one each.
        self._served: set[tuple[Turn, str]] = set()
        # Those that may be checking each one's reply. However they look, they do not outrank it.
        self._checkers: dict[Thread, set[Thread]] = defaultdict(set)

    def attached(self) -> list[Thread]:
        """Give each conversation its parent and role, and return them in order, numbered."""
        threads = self._threads
        if len(threads) > 1:
            free = [each for each in threads if not self._attach_as_stated(each)]
            free = [each for each in free if not self._attach_to_tool(each)]
            ties = self._ties(free)
            for thread in sorted(free, key=attrgetter("standing")):
                if not self._attach_to_tied(thread, ties[thread]):
                    self._attach_by_time(thread)
        threads = with_embeddings_joined(threads)
        for number, thread in enumerate(threads):
            describe(thread, number)
        return threads

    def _attach(
        self, thread: Thread, parent: Turn, role: Role, use: _OpenUse | None = None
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

    def _attach_as_stated(self, thread: Thread) -> bool:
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
            for text in sorted(strings(each.use.arguments), key=len)[-3:]
        )

    def _before(self, thread: Thread) -> list[_OpenUse]:
        """List the tool calls that were made shortly before a conversation, the latest first."""
        at = bisect_left(self._uses, thread.first.seq, key=attrgetter("turn.seq"))
        return self._uses[max(0, at - WINDOW) : at][::-1]

    def _open_around(self, thread: Thread) -> list[_OpenUse]:
        """List the tool calls that were open for the whole of a conversation, the latest first."""
        last = thread.last.seq
        return [it for it in self._before(thread) if not it.reported or last < it.reported.seq]

    @cached_property
    def _unprompted(self) -> set[tuple[str, frozenset[str]]]:
        """Return the agents that have users of their own, since they run with no tool call open."""
        return {
            (each.first.system, each.first.tools)
            for each in self._threads
            if each.standing is Standing.AGENT and not self._open_around(each)
        }

    def _is_users(self, thread: Thread) -> bool:
        first = thread.first
        return bool(self._lead and first.is_like(self._lead) and "role" not in first.stated)

    def _attach_to_tool(self, thread: Thread) -> bool:
        first = thread.first
        if not self._uses or (first.is_embedding and len(first.news) > DISTINCT_WORDS):
            return False
        asked = words(first.question)
        given = [
            quote.source
            for quote in self._arguments.quoted_in(first.opening, first.seq)
            if quote.place < first.seq
            and (quote.length >= DISTINCT_WORDS or quote.text in spaced(asked))
            and (
                (quote.source.spans(thread) and quote.length * 3 >= min(len(asked), 18))
                or quote.source.returns(thread)
                # One that runs in the background outlasts its tool call.
                or first.stated.get("role") == "subagent"
            )
        ]
        if not given and first.stated.get("role") == "subagent":
            # Codex encrypts the task.
            given = [it for it in self._before(thread) if not it.is_taken and agent_named(it.use)]
        returned = [each for each in given if each.returns(thread)]
        if self._is_users(thread):
            given = returned
        elif not given and thread.standing > Standing.LIKELY_VERDICT:
            given = returned = [each for each in self._open_around(thread) if each.returns(thread)]
        if not returned and thread.standing <= Standing.LIKELY_VERDICT:
            # A guardrail on the user's question may start late, and hold the tool's argument too.
            given = [each for each in given if each.turn.question != first.question]
        if use := min(returned or given, key=attrgetter("is_taken"), default=None):
            role = "subagent" if returned else _role(thread, "subagent")
            return self._attach(thread, use.turn, role, use)
        return False

    def _ties(self, threads: list[Thread]) -> dict[Thread, list[_Tie]]:
        """List the calls that each conversation quotes, and then those that quote it."""
        quotes: dict[Thread, list[_Tie]] = defaultdict(list)
        quoted_by: dict[Thread, list[_Tie]] = defaultdict(list)
        for thread in threads:
            first, found = thread.first, quotes[thread]
            if first.previous:
                # With a new question, it belongs to the call that answers that question.
                beside = (it for it in first.previous.next if it.thread is first.previous.thread)
                found += [_Tie(it, False) for it in beside if it.question == first.question][:1]
                found.append(_Tie(first.previous, True))
            elif not first.is_embedding or len(first.news) == 1:
                replies = self._texts.earlier_replies(first)
                questions = self._texts.questions.quoted_in(first.opening, first.seq)
                found += [_Tie(it.source, True) for it in replies if _may_serve(first, it, True)]
                found += [
                    _Tie(it.source, False) for it in questions if _may_serve(first, it, False)
                ]
            for other, has_reply in found:
                quoted_by[other.thread].append(_Tie(first, False))
                if has_reply and _may_check(first, other):
                    self._checkers[other.thread].add(thread)
        return {thread: quotes[thread] + quoted_by[thread] for thread in threads}

    def _attach_to_tied(self, thread: Thread, ties: list[_Tie]) -> bool:
        first = thread.first
        ties = [each for each in ties if each.turn.thread is not thread]
        ties.sort(key=lambda each: (each.turn, first.system) in self._served)
        for other, _ in (each for each in ties if self._works_for(thread, each, ties)):
            is_plain = thread.standing is Standing.ONE_REPLY and not first.cue
            around = (it for it in self._open_around(thread) if it.reported) if is_plain else ()
            if use := next((it for it in around if it.turn.thread is other.thread), None):
                return self._attach(thread, use.turn, _role(thread, "subagent"), use)
            if self._attach(thread, other, _role(thread, "auxiliary")):
                return True
        # A step works on the reply of one that the user may have heard from.
        sources = (it for it, has_reply in ties if has_reply and it.thread.conversation.may_answer)
        return any(self._attach(thread, other, "step") for other in sources)

    def _works_for(self, thread: Thread, tie: _Tie, ties: list[_Tie]) -> bool:
        """Tell whether a conversation surely serves another, so the user did not get its reply."""
        first, last, other = thread.first, thread.last, tie.turn.thread
        is_aside = first.previous is not None and first.is_like(tie.turn)
        if is_aside or first.is_embedding or first.is_compaction or "role" in first.stated:
            return True
        is_lesser = thread.standing < other.standing
        if thread.standing is Standing.VERDICT:
            return is_lesser
        if other in self._checkers[thread]:
            return False
        if thread.standing > Standing.LIKELY_VERDICT:
            return (is_lesser or bool(first.previous)) and last.seq < other.last.seq
        if last.is_verdict or not is_lesser:
            return is_lesser
        # Only words in its instructions mark it, and the user's own agent may have those too.
        given = [each.turn for each in ties if each.has_reply]
        if any(map(last.may_replace, given)):
            return False
        if last.cue == "title" and given and not first.previous:
            # The title of a text that another call wrote may be what the user asked for.
            is_of_chat = any(word in first.instructions for word in ("conversation", "chat"))
            return is_of_chat or not all(each.has_reply for each in ties)
        return last.cue != "guardrail" or bool(given) or other.standing is Standing.AGENT

    def _attach_by_time(self, thread: Thread) -> bool:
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
        is_title = first.cue == "title" and not (first.tools or self._checkers[thread])
        is_minor = is_title or thread.standing is Standing.VERDICT
        if not (is_probe or is_minor or first.is_compaction or "role" in first.stated):
            return False
        at = bisect_left(self._turns, first.seq, key=attrgetter("seq"))
        near = self._turns[max(0, at - WINDOW) : at + WINDOW]
        return any(
            self._attach(thread, other, _role(thread, "auxiliary"))
            for other in sorted(near, key=lambda each: abs(each.seq - first.seq))
            if not other.is_like(first)
            and other.thread.standing > Standing.LIKELY_VERDICT
            and other.thread.conversation.parent is None
            and other.thread.first.stated.get("role", "main") == "main"
        )


def _may_serve(turn: Turn, quote: Quote[Turn], is_reply: bool) -> bool:
    """Tell whether a quote ties two calls. Two users of one agent may well say the same."""
    other = quote.source
    if turn.is_embedding:
        return True
    # A few words in a long system prompt are there by chance.
    if quote.length < DISTINCT_WORDS and quote.text not in spaced(words(turn.question)):
        return False
    if not turn.resembles(other):
        return True
    if turn.tools or turn.question == other.question:
        return False
    return turn.standing <= Standing.LIKELY_VERDICT or (is_reply and quote.length >= DISTINCT_WORDS)


def _may_check(turn: Turn, source: Turn) -> bool:
    """Tell whether a call that is given another's reply may be checking it for the user."""
    # It may instead answer the user's own question, with that reply as a plan or a route.
    if turn.question and source.is_given(turn.question):
        return False
    is_long = len(excerpt(source.said)) >= DISTINCT_WORDS
    if turn.tools:
        return turn.cue == "guardrail" or (is_long and structured(source.said) is None)
    # A word or two are in a long text by chance.
    return is_long or len(turn.question) <= CUE_CHARACTERS


def _role(thread: Thread, otherwise: Role) -> Role:
    last = thread.last
    if last.is_compaction:
        return "summary"
    if thread.standing is Standing.VERDICT:
        return "guardrail"
    if thread.standing is Standing.AGENT and not thread.first.previous:
        return otherwise
    if last.cue == "summary" and otherwise == "subagent":
        return otherwise
    return last.cue or ("guardrail" if thread.standing < Standing.ONE_REPLY else otherwise)
