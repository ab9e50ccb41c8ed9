"""google-genai's automatic function calling, plain and then streamed."""

from google import genai

QUESTION = "Where is order A-1001?"


def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


client = genai.Client()
settings = {"model": "gemini-2.5-flash", "config": {"tools": [lookup_order]}}
print(client.chats.create(**settings).send_message(QUESTION).text)
for chunk in client.chats.create(**settings).send_message_stream(QUESTION):
    print(chunk.text or "", end="")
