"""A scripted model's turn, spelled as each provider would send it.

Each function takes the turn, the request that it answers, and a number that makes its ids distinct.
"""

from playhead_replayer.scripted.chat import openai_chat
from playhead_replayer.scripted.converse import bedrock_converse
from playhead_replayer.scripted.generate_content import gemini
from playhead_replayer.scripted.messages import anthropic_messages
from playhead_replayer.scripted.responses import openai_responses, response_events
from playhead_replayer.scripted.spelling import Spelled, Turn

__all__ = [
    "Spelled",
    "Turn",
    "anthropic_messages",
    "bedrock_converse",
    "gemini",
    "openai_chat",
    "openai_responses",
    "response_events",
]
