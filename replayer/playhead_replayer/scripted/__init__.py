"""Answers in place of a model, from a script.

A `script` is a list of turns, each one answer of the model: text, tool calls or both. `model` picks
the turn for a request, and `encoding` turns it into the reply that the provider would send.
"""

from playhead_replayer.scripted.encoding import (
    EncodedReply,
    Turn,
    anthropic_messages,
    bedrock_converse,
    gemini,
    openai_chat,
    openai_responses,
    response_events,
)

__all__ = [
    "EncodedReply",
    "Turn",
    "anthropic_messages",
    "bedrock_converse",
    "gemini",
    "openai_chat",
    "openai_responses",
    "response_events",
]
