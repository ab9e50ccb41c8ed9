"""A run's model calls, each with only the messages that it added to the conversation."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from playhead_analysis.calls.prompt_parts import MessageRow, PromptParts
from playhead_analysis.render.html.texts import Texts
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject


def turns(run: AnalysedRun, texts: Texts) -> list[JsonObject]:
    parts, messages = run.parts, _Messages(texts)
    offered = Counter[int]()
    for span in parts.tool_spans:
        offered[span.seq] += span.length
    found = []
    for seq, new, resent in _news(parts, list(run.model_calls)):
        call, reply_id = run.model_calls[seq], parts.reply_ids.get(seq)
        usage = call.reply.usage
        found.append(
            {
                "seq": seq,
                "sent": [messages.shown(parts.messages[each]) for each in new],
                "resent": resent,
                "offered": offered[seq],
                "reply": None if reply_id is None else messages.shown(parts.messages[reply_id]),
                "finish_reason": call.reply.finish_reason,
                "input_tokens": usage.input_tokens,
                "cache_read_tokens": usage.cache_read_tokens,
                "output_tokens": usage.output_tokens,
                "reasoning_tokens": usage.reasoning_tokens,
                "cost_usd": run.cost_usd(call),
            }
        )
    return found


def _news(parts: PromptParts, seqs: list[int]) -> Iterator[tuple[int, list[int], int]]:
    """For each call, the ids of its new messages, and how many others it was sent.

    Copies are counted, since a user's second "yes" has the id of the first and is still news.
    """
    prompts = defaultdict(list)
    for span in parts.message_spans:
        prompts[span.seq].append(slice(span.first_id, span.first_id + span.length))
    firsts: dict[Hashable, int] = {}
    originals = [firsts.setdefault(_identity(each), each.message_id) for each in parts.messages]
    told, copies = Counter[int](), Counter[int]()
    last: list[int] = []
    for seq in seqs:
        prompt = [each for ids in prompts[seq] for each in originals[ids]]
        if prompt[: len(last)] != last:
            last, copies = [], Counter()
        new = []
        for each in prompt[len(last) :]:
            copies[each] += 1
            if copies[each] > told[each]:
                told[each] += 1
                new.append(each)
        yield seq, new, len(prompt) - len(new)
        if seq in parts.reply_ids:
            told[originals[parts.reply_ids[seq]]] += 1
        last = prompt


def _identity(message: MessageRow) -> Hashable:
    """Agents resend a reply trimmed, or with ids of their own for its calls."""
    if message.role != "assistant":
        return message.message_id
    calls = [[call["name"], call["arguments"]] for call in message.tool_calls or []]
    return (message.text or "").strip(), jsonvalue.dump(calls, sort_keys=True)


class _Messages:
    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        # A result says only which call it answers.
        self._tools: dict[str | None, str] = {}

    def shown(self, message: MessageRow) -> JsonObject:
        calls, texts = message.tool_calls or [], self._texts
        self._tools.update((call["id"], call["name"]) for call in calls if call["id"])
        return {
            "role": message.role,
            "text": texts.add(message.text),
            "reasoning": texts.add(message.reasoning),
            "calls": [
                {"tool": call["name"], "arguments": texts.add_value(call["arguments"])}
                for call in calls
            ],
            "results": [
                {
                    "tool": self._tools.get(result["id"]),
                    "text": texts.add_value(result["text"]),
                    "is_error": result["is_error"],
                }
                for result in message.tool_results or []
            ],
        }
