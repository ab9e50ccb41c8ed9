"""Agents that work together, on Pydantic AI. The first argument names the arrangement."""

import sys

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.capabilities import ProcessHistory

MODEL = "anthropic:claude-sonnet-4-5"
QUESTIONS = [f"Where is order A-{number}?" for number in (1001, 1002, 1003)]


class Homework(BaseModel):
    is_homework: bool
    reasoning: str


def lookup_order(order_id: str) -> str:
    return f"{order_id} has shipped"


async def ask_orders(input: str) -> str:
    return (await orders.run(f"Please find out: {input}")).output


async def shortened(messages):
    if len(messages) < 9:
        return messages
    summariser = Agent(MODEL, instructions="Summarize this conversation, omitting small talk.")
    summary = await summariser.run("Go on.", message_history=messages[:-1])
    return summary.new_messages() + messages[-1:]


def chat(agent):
    history = None
    for question in QUESTIONS:
        result = agent.run_sync(question, message_history=history)
        history = result.all_messages()
    return result.output


orders = Agent(MODEL, instructions="You track orders.", tools=[lookup_order])
if sys.argv[1] == "delegation":
    answer = chat(Agent(MODEL, instructions="You manage a shop.", tools=[ask_orders]))
    Agent(MODEL, instructions="Is there any math here?", output_type=Homework).run_sync(answer)
else:
    options = {"tools": [lookup_order], "capabilities": [ProcessHistory(shortened)]}
    answer = chat(Agent(MODEL, instructions="You track orders.", **options))
print(answer)
