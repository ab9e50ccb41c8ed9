"""Links the calls whose history starts afresh, though their conversation goes on."""

from collections.abc import Sequence
from operator import attrgetter

from playhead_core.conversations.turns import (
    DISTINCT_WORDS,
    HANDOFF,
    WINDOW,
    Standing,
    Texts,
    Turn,
)
from playhead_core.quotes import spaced, words


def bridge(turns: Sequence[Turn], texts: Texts) -> None:
    _bridge_repeats(turns)
    _bridge_handoffs(turns)
    _bridge_restarts(turns, texts)


def _is_afresh(turn: Turn) -> bool:
    return not (turn.previous or turn.is_embedding or "conversation" in turn.stated)


def _bridge_repeats(turns: Sequence[Turn]) -> None:
    """Link each first call that is made again because the agent threw away its tool calls."""
    dropped: dict[tuple[int, str], Turn] = {}
    for turn in turns:
        if _is_afresh(turn) and (earlier := dropped.pop((turn.asked, turn.system), None)):
            turn.follow(earlier)
        if turn.awaits_tools and not turn.next:
            dropped[turn.asked, turn.system] = turn


def _bridge_handoffs(turns: Sequence[Turn]) -> None:
    """Link each handoff that nothing answered to the next agent that has the same question."""
    for at, turn in enumerate(turns):
        if turn.next or not any(HANDOFF.fullmatch(use.name) for use in turn.uses):
            continue
        asked = turn
        while not asked.question and asked.previous:
            asked = asked.previous
        for later in turns[at + 1 : at + WINDOW]:
            is_free = _is_afresh(later) or (later.previous and later.previous is asked.previous)
            is_agent = not later.is_like(turn) and later.standing > Standing.LIKELY_VERDICT
            if is_free and is_agent and later.is_given(asked.question):
                later.follow(turn)
                break


def _bridge_restarts(turns: Sequence[Turn], texts: Texts) -> None:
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
            is_summary = source.cue == "summary" and quote.length >= DISTINCT_WORDS
            if is_summary and (summarised := _summarised(source, turn, texts)):
                source.is_compaction = source.is_continued = True
                turn.follow(summarised)
                break
            if _is_transcript(turn, source):
                source.is_continued = True
                turn.follow(source)
                break


def _summarised(summary: Turn, restart: Turn, texts: Texts) -> Turn | None:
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


def _is_transcript(turn: Turn, earlier: Turn) -> bool:
    """Tell whether a prompt is an earlier one, with that one's reply written into it."""
    if not turn.is_like(earlier) or turn.question == earlier.question:
        return False
    # The earlier prompt may end in words that invite the reply, and that the agent drops.
    start = words(earlier.question)
    start = start[: max(1, len(start) - 3, len(start) * 3 // 4)]
    return spaced(words(turn.question)).startswith(spaced(start))
