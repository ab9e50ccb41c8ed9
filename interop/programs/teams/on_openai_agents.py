"""Agents that work together, on the OpenAI Agents SDK. The first argument names the arrangement."""

import asyncio
import sys

from agents import (
    Agent,
    GuardrailFunctionOutput,
    RunConfig,
    Runner,
    SQLiteSession,
    function_tool,
    handoff,
    input_guardrail,
    output_guardrail,
    set_tracing_disabled,
)
from agents.extensions.handoff_filters import remove_all_tools
from pydantic import BaseModel

set_tracing_disabled(True)


class Homework(BaseModel):
    is_homework: bool
    reasoning: str


@function_tool
def lookup_order(order_id: str) -> str:
    return f"{order_id} has shipped"


async def verdict(instructions, given):
    checker = Agent(name="Check", instructions=instructions, output_type=Homework)
    found = (await Runner.run(checker, given)).final_output
    return GuardrailFunctionOutput(found, found.is_homework)


@input_guardrail
async def before(_context, _agent, given):
    return await verdict("Check if the user is asking you to do their math homework.", given)


@output_guardrail
async def after(_context, _agent, output):
    return await verdict("Check if the output includes any math.", output)


orders = Agent(name="Orders", instructions="You track orders.", tools=[lookup_order])
guarded = orders.clone(input_guardrails=[before], output_guardrails=[after])
QUESTIONS = ["Where is order A-1001?", "And where is order A-1002?"]


def triage(target):
    return Agent(name="Triage", instructions="You route customers.", handoffs=[target])


async def chat(agent, questions=QUESTIONS, **options):
    session = SQLiteSession("chat")
    for question in questions:
        result = await Runner.run(agent, question, session=session, **options)
    return result.final_output


async def kept_by_the_provider():
    agent, last = guarded.clone(output_guardrails=[]), None
    for question in QUESTIONS:
        result = await Runner.run(
            agent, question, previous_response_id=last, auto_previous_response_id=True
        )
        last = result.last_response_id
    return result.final_output


async def users(*numbers):
    chats = (chat(manager, [f"Where is order A-{each}?", "Thank you!"]) for each in numbers)
    return "\n".join(await asyncio.gather(*chats))


manager = guarded.clone(
    instructions="You manage a shop.", tools=[orders.as_tool("ask_orders", "Tracks orders.")]
)
ARRANGEMENTS = {
    "guardrails": lambda: chat(guarded),
    "previous-response": kept_by_the_provider,
    "as-tool": lambda: chat(manager),
    "handoff": lambda: chat(triage(orders)),
    "filtered-handoff": lambda: chat(triage(handoff(orders, input_filter=remove_all_tools))),
    "nested-handoff": lambda: chat(triage(orders), run_config=RunConfig(nest_handoff_history=True)),
    "users": lambda: users(*sys.argv[2:]),
}
print(asyncio.run(ARRANGEMENTS[sys.argv[1]]()))
