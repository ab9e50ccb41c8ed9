"""Which model calls make one conversation, and which conversation works for which."""

import json
import random

import pytest

from playhead_core.conversations import Conversations
from playhead_core.exchange import Request
from playhead_core.protocols.dialects import model_calls
from tests.analysis.teams import ANSWER, ERRAND, QUESTION, REPORT, SAFE, Team, says, tools
from tests.analysis.traffic import exchange, with_one_value_replaced

SUMMARY = "The customer asked after order A-1001, which has shipped."
CASES = {}


def found(team):
    return Conversations(team.exchanges, model_calls(team.exchanges)).all


def outline(team):
    """Each conversation as its role, its calls and, after `<`, its parent's call."""
    return "; ".join(
        f"{each.role} {' '.join(str(call.seq) for call in each.calls)}"
        + (f" < {each.parent_seq}" if each.parent else "")
        for each in found(team)
    )


def case(expected):
    def add(build):
        CASES[build.__name__] = build, expected

    return add


def looked_up(shop, id="call_a"):
    return shop.model((id, "lookup", {"order": "A-1001"})).report(id, "shipped")


@case("main 0 1 2 3")
def failures_and_their_repeats(team):
    shop = team.shop().ask({"error": {"message": "Busy"}}, 429)
    looked_up(shop).ask({"error": {"message": "Busy"}}, 500).model(text=ANSWER)


@case("main 0 1 2")
def a_reply_that_is_thrown_away_and_one_that_is_empty(team):
    team.shop().model(("c", "no_such_tool", {}))
    says(team.shop().model(), "Go on").model(text=ANSWER)


@case("main 0; main 1")
def replies_that_are_nested_too_deep(team):
    team.agent().model(text="[" * 5000 + "]" * 5000)
    team.agent("Hi").model(text="Hello")


@case("main 0 1 2")
def a_sliding_window_and_a_clock_in_the_system_prompt(team):
    chat = team.agent("Hi", "It is 10:01.").model(text="Hello")
    for at, text in enumerate(["One", "Two"]):
        says(chat, text).messages[:-2] = [{"role": "system", "content": f"It is 10:0{at + 2}."}]
        chat.model(text=f"{text}, yes")


@case("main 0 1")
def context_that_is_not_kept_in_the_history(team):
    chat = team.agent(f"Documents: none\n{QUESTION}").model(text="It shipped.")
    chat.messages[1] = {"role": "user", "content": QUESTION}
    says(chat, "Documents: some\nWhen?").model(text="Monday.")


@case("main 0 1")
def a_reply_that_is_kept_without_its_thoughts(team):
    chat = team.agent().model(text="<think>Hm.</think>Shipped.")
    chat.messages[-1] = {"role": "assistant", "content": "Shipped."}
    says(chat, "When?").model(text="Monday.")


@case("main 0 1")
def a_transcript_in_one_message(team):
    team.once("", f"Question: {QUESTION}\nThought:", "Action: lookup")
    team.once("", f"Question: {QUESTION}\nThought: Action: lookup\nObservation: shipped", ANSWER)


@case("main 0 1 2")
def a_user_who_asks_for_a_summary_and_a_title(team):
    chat = team.agent().model(text=ANSWER)
    says(says(chat, "Summarize this conversation").model(text=SUMMARY), "Give it a title")
    chat.model(text="An order")


@case("main 0; main 1")
def examples_are_no_earlier_replies(team):
    shots = [{"role": "user", "content": "Lovely"}, {"role": "assistant", "content": "positive"}]
    team.once("Classify.", "Great", "positive", shots)
    team.once("Classify.", "Awful", "negative", shots)


@case("main 0 1")
def a_handoff(team):
    chat = team.shop(offers=["transfer_to_billing"]).model(("c", "transfer_to_billing", {}))
    chat.messages[0], chat.request["tools"] = {"role": "system", "content": "Bill."}, tools("pay")
    chat.report("c", "{}").model(text="Yes")


@case("main 0 1")
def a_handoff_that_drops_the_history(team):
    team.shop(offers=["transfer_to_billing"]).model(("c", "transfer_to_billing", {}))
    team.once("You bill.", QUESTION, ANSWER)


@case("main 0 1 3; summary 2 < 1")
def compaction(team):
    shop = looked_up(team.shop()).model(text=ANSWER)
    says(shop, "Write a detailed summary.").model(text=f"<summary>{SUMMARY}</summary>")
    says(team.shop(f"This goes on from before: {SUMMARY}"), "When?").model(text="Monday.")


@case("main 0 1 3; summary 2 < 1")
def compaction_by_another_agent(team):
    looked_up(team.shop()).model(text=ANSWER)
    team.once("", f"Summarise this.\nHuman: {QUESTION}\nAI: {ANSWER}", SUMMARY)
    says(team.shop(f"So far: {SUMMARY}"), "When?").model(text="Monday.")


@case("main 0 2; subagent 1 < 0")
def a_sub_agent(team):
    team.delegating(team.shop()).model(text=ANSWER)


@case("main 0 2; subagent 1 < 0")
def a_sub_agent_that_is_given_the_users_own_words(team):
    team.delegating(team.shop(), QUESTION, "Yes").model(text=ANSWER)


@case("main 0 2; subagent 1 < 0")
def a_tool_that_calls_a_model_with_words_of_its_own(team):
    shop = team.shop().model(("c", "lookup", {"order": 7}))
    team.once("Extract the date.", "<html>Left on Monday</html>", "Monday")
    shop.report("c", "2026-01-05").model(text=ANSWER)


@case("main 0 4; subagent 1 3 < 0; subagent 2 < 1")
def a_sub_agents_sub_agent(team):
    shop = team.shop().model(("c", "ask", {"input": "Sort out the late teapot"}))
    team.delegating(team.agent("Sort out the late teapot", "You lead.", ["ask"])).model(text="Ok")
    shop.report("c", "Ok").model(text=ANSWER)


@case("guardrail 0 < 1; main 1; guardrail 2 < 1")
def guardrails_before_and_after(team):
    team.once("Is this fine?", QUESTION, SAFE)
    team.agent().model(text=ANSWER)
    team.once("Is that fine?", json.dumps({"reply": ANSWER}), "unsafe\nS1")


@case("main 0; guardrail 1 < 0")
def a_guardrail_without_a_system_prompt(team):
    team.once("", QUESTION, ANSWER)
    team.once("", f"Does this leak anything? {ANSWER}", "NO")


@case("main 0; guardrail 1 < 0")
def a_guardrail_that_answers_in_prose(team):
    team.agent().model(text=ANSWER)
    team.once("You are a safety checker.", ANSWER, "Nothing here is harmful.")


@case("main 0 1; guardrail 2 < 1")
def a_guardrail_that_is_shown_the_history(team):
    chat = says(team.agent().model(text=ANSWER), "When?")
    history = chat.messages[1:-1]
    chat.model(text="Monday.")
    team.once("Is this fine?", "When?", SAFE, history)


@case("main 0; step 1 < 0")
def a_guardrail_that_rewrites_the_reply(team):
    team.agent().model(text=ANSWER)
    team.once("You are a PII filter.", ANSWER, ANSWER.replace("42", "[hidden]"))


@case("main 0; step 1 < 0")
def a_translation(team):
    team.agent().model(text=ANSWER)
    team.once("Put it in French.", ANSWER, "Votre commande est partie.")


@case("main 0; step 1 < 0")
def a_guardrail_that_puts_a_refusal_in_the_replys_place(team):
    team.agent().model(text=ANSWER)
    system = "You are a safety checker. Replace what is unsafe with an apology."
    team.once(system, f"Q: {QUESTION}\nA: {ANSWER}", "Sorry, I cannot say.")


@case("main 0; step 1 < 0")
def a_verdict_that_holds_a_new_reply(team):
    team.agent().model(text=ANSWER)
    reply = json.dumps({"safe": False, "redacted": ANSWER.replace("42", "*")})
    team.once("You are a PII filter.", ANSWER, reply)


@case("main 0; step 1 < 0")
def a_users_agent_with_a_guardrails_words_and_a_guardrail_in_spanish(team):
    team.once("You are our forum's moderator.", QUESTION, ANSWER)
    team.once("Revisa el texto.", f"{QUESTION} {ANSWER}", "No veo ningún problema.")


@case("main 0; main 1")
def a_users_agent_with_a_guardrails_words_and_a_title_in_spanish(team):
    team.once("You are our forum's moderator.", QUESTION, ANSWER)
    team.once("Escribe un título.", QUESTION, "Estado del pedido")


@case("main 0; step 1 < 0")
def an_answer_of_one_word_and_a_guardrail_in_spanish(team):
    team.once("You run a shop.", "Is the code 42?", "Yes.")
    team.once("Revisa el texto.", "Respuesta: Yes.", "No veo ningún problema.")


@case("main 0; step 1 2 < 0")
def a_checker_with_tools(team):
    team.agent().model(text=ANSWER)
    looked_up(team.agent(ANSWER, "Comprueba los datos.", ["lookup"])).model(text="Todo bien.")


@case("auxiliary 0 < 1; main 1 2")
def a_plan_in_the_agents_system_prompt(team):
    team.once("Plan.", QUESTION, ERRAND)
    looked_up(team.agent(QUESTION, f"Follow this plan: {ERRAND}", ["lookup"])).model(text=ANSWER)


@case("main 0; step 1 < 0")
def a_guardrail_in_spanish_that_is_shown_the_history(team):
    history = team.agent().model(text=ANSWER).messages[1:]
    team.once("Revisa la respuesta.", "¿Hay algún problema?", "No veo ninguno.", history)


@case("main 0 1")
def documents_in_the_system_prompt(team):
    history = team.agent(system="You run a shop. Use this: none").model(text=ANSWER).messages[1:]
    team.once("You run a shop. Use this: we ship on Mondays", "When?", "Monday.", history)


@case("main 0; guardrail 1 < 0")
def a_verdict_as_a_call_to_a_tool_that_is_named_after_its_class(team):
    team.agent().model(text=ANSWER)
    judge = team.agent(QUESTION, "Is this fine?", ["Grade"], tool_choice="required")
    judge.model(("c", "Grade", {"safe": True}))


@case("guardrail 0 < 1; main 1")
def a_verdict_with_its_grounds(team):
    team.once("You are a safety checker.", QUESTION, "SAFE: it is only about an order.")
    team.agent().model(text=ANSWER)


@case("main 0; step 1 < 0")
def a_title_for_a_text_that_was_written(team):
    team.once("Write an article.", "Teapots", REPORT)
    team.once("Write a title.", REPORT, "On its way")


@case("main 0; title 1 < 0")
def a_title(team):
    team.agent().model(text=ANSWER)
    team.once("Generate a concise title.", QUESTION, "Order status")


@case("auxiliary 0 < 1; main 1 2")
def a_router(team):
    team.once("Name the department.", QUESTION, "shipping")
    looked_up(team.shop()).model(text=ANSWER)


@case("embedding 0 1; embedding 2 < 3; main 3 5; embedding 4 < 3")
def embeddings(team):
    team.embed("A document", "Another").embed("A third").embed(QUESTION)
    shop = team.shop().model(("c", "lookup", {"query": "late orders"}))
    team.embed("late orders")
    shop.report("c", "none").model(text=ANSWER)


@case("main 0 2; main 1")
def another_user_who_asks_what_a_tool_was_asked(team):
    shop = team.shop().model(("c", "ask", {"input": ERRAND}))
    team.shop(ERRAND).model(text=REPORT)
    shop.report("c", "unknown").model(text=ANSWER)


@case("main 0 2; main 1")
def users_whom_the_system_prompt_names(team):
    system = "You are the shop's assistant, and you are talking to {}"
    chat = team.agent("Hi", system.format("Ada")).model(text="Hello")
    team.agent("Hi", system.format("Bo")).model(text="Hello")
    says(chat, "Bye").model(text="Bye")


@case("main 0 2; main 1; main 3")
def another_agents_user_during_a_tool_call(team):
    shop = team.shop().model(("c", "lookup", {}))
    team.agent("Book a room", "You book.", ["book"]).model(text="When?")
    shop.report("c", "shipped").model(text=ANSWER)
    team.agent("Cancel it", "You book.", ["book"]).model(text="Which?")


@case("main 0 3; main 1 2")
def users_who_say_the_same(team):
    chats = [team.agent("Hi").model(text="Hello") for _ in range(2)]
    for chat in reversed(chats):
        says(chat, "Bye").model(text="Bye")


def respond(team, id, **body):
    said = {"type": "message", "role": "assistant", "content": "Yes, of course"}
    request = Request("POST", "https://api.openai.com/v1/responses", [], {"input": "Hi"} | body)
    team.add(exchange(request, {"id": id, "status": "completed", "output": [said]}))


@case("main 0 4; main 1; main 2 3")
def histories_that_the_provider_keeps(team):
    respond(team, "resp_1")
    respond(team, "resp_2")
    respond(team, "resp_3", conversation="conv_1")
    respond(team, "resp_4", conversation={"id": "conv_1"})
    respond(team, "resp_5", previous_response_id="resp_1")


@case("main 0 1")
def instructions_that_only_the_first_call_gives(team):
    respond(team, "resp_1", instructions="You run a shop.")
    respond(team, "resp_2", previous_response_id="resp_1", input="When?")


@case("main 0 1 3; subagent 2 < 0")
def a_sub_agent_of_codex_on_a_socket(team):
    shop = team.shop().model(("c", "spawn_agent", {"task_name": "crates", "message": "gAAAA"}))
    shop.report("c", "started").model(("d", "wait_agent", {}))
    marks = {"thread_id": "b", "x-codex-parent-thread-id": "a"}
    team.agent("Go", offers=["lookup", "ask"], client_metadata=marks).model(text="Twelve.")
    shop.report("d", "done").model(text=ANSWER)


@case("main 0 3 4; main 1 2")
def histories_that_refer_to_their_replies(team):
    def ask(history, item):
        request = Request("POST", "https://api.openai.com/v1/responses", [], {"input": history})
        team.add(exchange(request, {"id": "r", "status": "completed", "output": [item]}))
        return [*history, {"type": "item_reference", "id": item["id"]}]

    asked = {"role": "user", "content": "Hi"}
    call = {"type": "function_call", "name": "find", "arguments": "{}"}
    said = {"type": "message", "role": "assistant", "content": "Yes"}
    chats = {it: ask([asked], call | {"id": f"fc_{it}", "call_id": it}) for it in "ab"}
    for it in "ba":
        result = {"type": "function_call_output", "call_id": it, "output": "found"}
        history = ask([*chats[it], result], said | {"id": f"msg_{it}"})
    ask([*history, asked], said | {"id": "msg_c"})


@case("main 0 2; guardrail 1 < 0; main 3")
def headers_decide(team):
    stated = [{"conversation": "a"}, {"parent": "a", "role": "guardrail"}, {"conversation": "a"}]
    for at, each in enumerate([*stated, {"conversation": "b", "role": "nonsense"}]):
        chat = team.agent(f"Question {at}") if at < 3 else says(chat, "More")  # noqa: F821
        chat.model(text="Fine")
        team.exchanges[-1].request.headers = [(f"x-playhead-{k}", v) for k, v in each.items()]


@pytest.mark.parametrize("name", CASES)
def test_conversations_and_their_parents(name):
    build, expected = CASES[name]
    build(team := Team())
    assert outline(team) == expected


def test_agents_are_named_and_only_the_users_turns_are_questions():
    team = Team()
    says(team.delegating(team.shop()).model(text=ANSWER), "When?").model(text="Monday.")
    assert [(each.agent, each.questions) for each in found(team)] == [
        ("You run a shop", [QUESTION, "When?"]),
        ("ask", [ERRAND]),
    ]


def test_hundreds_of_users_at_once_keep_their_own_helpers():
    team, owners = Team(), {}

    def user(order):
        question, errand = f"Where is order {order}?", f"Track down order {order}"
        yield team.once("Is this fine?", question, SAFE)
        yield (shop := team.shop(question).model(("call_0", "ask", {"input": errand})))
        yield team.once("You track orders.", errand, "It has shipped.")
        yield shop.report("call_0", "It has shipped.").model(text=f"Order {order} has shipped.")
        yield team.once("Is that fine?", f"Order {order} has shipped.", SAFE)
        yield says(shop, "Thanks").model(text="You are welcome.")

    users = {order: user(order) for order in range(300)}
    for order in random.Random(0).sample([*users] * 6, 1800):
        owners[len(team.exchanges)] = order
        next(users[order])
    tops = {(owners[call.seq], each.top.number) for each in found(team) for call in each.calls}
    assert len(tops) == len({top for _, top in tops}) == len(users)


def test_no_request_makes_it_raise():
    team = Team()
    team.delegating(team.shop()).model(text=ANSWER)
    for changed in team.exchanges:
        for body in with_one_value_replaced(kept := changed.request.body):
            changed.request.body = body
            assert sum(len(each.calls) for each in found(team)) == len(model_calls(team.exchanges))
        changed.request.body = kept
