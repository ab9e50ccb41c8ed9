"""A scripted model's turn, spelled as each provider would send it.

Each function takes the turn, the request that it answers, and a number that makes its ids distinct.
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
