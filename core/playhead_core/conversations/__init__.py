"""Groups a run's model calls into conversations, from the traffic alone.

A *conversation* is a series of calls, each of which goes on from the one before. It may pass from
one agent to another. An *agent* is known by its system prompt and its tools. A conversation that
works for another has a *parent*, and a *role* that says how. Request headers may state any of this
outright, and then they decide.

- `turns` holds what is known of each call and conversation.
- `linking` ties each call to the one whose reply it resends.
- `bridging` ties those whose history starts afresh, as after a compaction.
- `threads` cuts the linked calls into conversations.
- `parents` gives each conversation its parent and role.

Every step is a look-up in a dictionary or a `QuoteIndex`, or a scan of a bounded window. So the
time is close to linear in the number of calls, however many users there are.
"""

from collections.abc import Iterable

from playhead_core.conversations.bridging import bridge
from playhead_core.conversations.linking import Linker
from playhead_core.conversations.parents import Parents
from playhead_core.conversations.threads import cut
from playhead_core.conversations.turns import Conversation, Texts
from playhead_core.exchange import Exchange
from playhead_core.protocols.dialects import DecodedCall

__all__ = ["Conversation", "Conversations"]


class Conversations:
    """The conversations of one run."""

    def __init__(self, exchanges: Iterable[Exchange], calls: Iterable[DecodedCall]) -> None:
        by_seq = {each.seq: each for each in exchanges}
        self._linker = Linker()
        turns = [self._linker.add(call, by_seq[call.seq]) for call in calls]
        texts = Texts(turns)
        bridge(turns, texts)
        self._threads = Parents(cut(turns), texts).attached()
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
        # With no system prompt, a guardrail or a title looks like the same agent.
        is_reworded = first.question != last.question and first.is_given(last.question)
        quoted = first.is_given(last.said) or (is_reworded and not first.system)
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
