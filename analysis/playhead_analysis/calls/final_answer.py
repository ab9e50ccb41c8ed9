"""Finds the reply that the user got last, among the conversations of a run."""

from typing import NamedTuple

from playhead_core.conversations import Conversations
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.quotes import spaced, words


class FinalAnswer(NamedTuple):
    text: str
    # The model call that gave it. Empty for what the agent printed.
    evidence: tuple[int, ...]
    # The last replies of other conversations, any of which the user may have got in its place.
    rivals: tuple[int, ...] = ()
    # The guardrails' calls that objected to it, so that the user may never have got it.
    objections: tuple[int, ...] = ()


def final_answer(conversations: Conversations, stdout: str = "") -> FinalAnswer | None:
    """Return the last text of the user's conversation, or without one, what the agent printed.

    Where several may be the user's, what was printed decides. If it does not, the latest is
    returned, with the others as its `rivals`, but for those that the same agent had finished first.
    """
    last = (each.last_said for each in conversations.all if each.may_answer)
    replies = sorted(filter(None, last), key=lambda call: call.seq)
    if not replies:
        return FinalAnswer(stdout.strip(), ()) if stdout.strip() else None
    if len(replies) > 1 and (printed := _printed_last(replies, stdout)):
        replies = [printed]
    *others, latest = replies
    text = latest.reply.message.text
    own = conversations.of(latest.seq)
    rivals = tuple(
        each.seq
        for each in others
        if each.reply.message.text != text
        and not (own and (its := conversations.of(each.seq)) and conversations.is_next(own, its))
    )
    objections = tuple(
        each.calls[-1].seq
        for each in conversations.all
        if each.parent is own
        and (each.parent_seq == latest.seq or each.calls[-1].seq > latest.seq)
        and each.objects
        and not _printed_last([latest], stdout)
    )
    return FinalAnswer(text, (latest.seq,), rivals, objections)


def _printed_last(replies: list[DecodedCall], stdout: str) -> DecodedCall | None:
    printed = spaced(words(stdout))
    # Where each ends, and then its length: a short reply may be a part of a longer one.
    places = [
        (at + len(text), len(text), index)
        for index, call in enumerate(replies if stdout else ())
        if (text := spaced(words(call.reply.message.text))).strip()
        and (at := printed.rfind(text)) >= 0
    ]
    return replies[max(places)[2]] if places else None
