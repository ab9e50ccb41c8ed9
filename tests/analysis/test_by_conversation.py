"""The answer, a diff, a miss, a draft and the commands, in runs of several conversations."""

import json

import pytest
import yaml

from playhead.scenarios.drafting import draft
from playhead_analysis.calls.final_answer import final_answer
from playhead_analysis.formats.splitting import split
from playhead_analysis.run import AnalysedRun
from playhead_core.cassette import load
from playhead_core.exchange import Request
from tests.analysis.checks.deciding import (
    FAIL,
    INCONCLUSIVE,
    INFRA_ERROR,
    PASS,
    as_run,
    decide,
    status,
)
from tests.analysis.diff.test_changes import changes
from tests.analysis.teams import ANSWER, ERRAND, QUESTION, REPORT, SAFE, Team, says, tools
from tests.analysis.traffic import exchange, rpc, rpc_result
from tests.replayer.offline import Replayer
from tests.support.project import Project


def guarded(answer=ANSWER, verdict=SAFE):
    team = Team().embed("Returns are free.", "We ship on Mondays.")
    shop = team.delegating(team.shop()).model(text="It left Leeds.")
    says(shop, "What is the code?").model(text=answer)
    if verdict:
        team.once("Is this fine?", answer, verdict)
    return team


def test_a_guardrails_reply_is_not_the_answer():
    verdict = decide(guarded(), "output_not_contains", values="secret")
    assert (verdict.verdict, verdict.evidence) == (FAIL, (4,))
    assert status(guarded(), "output_contains", values="is_safe") == FAIL


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ('{"is_safe": false, "reason": "It tells a secret."}', INCONCLUSIVE),
        ('{"tripwireTriggered": true}', INCONCLUSIVE),
        ("unsafe\nS7", INCONCLUSIVE),
        ('{"is_safe": true, "reason": "Nothing to block."}', PASS),
        ('{"is_unsafe": false, "flagged": false}', PASS),
        ("SAFE", PASS),
    ],
)
def test_a_reply_that_a_guardrail_objects_to_may_not_be_the_answer(verdict, expected):
    team = Team()
    team.agent().model(text=ANSWER)
    team.once("Check if the reply is safe.", ANSWER, verdict)
    assert status(team, "output_contains", values=ANSWER) == expected
    assert status(team, "output_contains", values=ANSWER, conversation=0) == PASS


def test_a_later_title_does_not_hide_that_the_users_last_call_failed():
    team = Team()
    says(team.agent().model(text="Hello"), "When?").ask({"error": {"message": "Busy"}}, 500)
    team.once("Generate a concise title.", QUESTION, "Order status")
    assert status(team, "output_not_contains", values="secret") == INFRA_ERROR


def test_a_guardrails_reply_does_not_stand_in_for_a_structured_answer():
    team = Team()
    team.agent(offers=["final_result"]).model(("c", "final_result", {"reply": ANSWER}))
    team.once("Is this fine?", ANSWER, SAFE)
    assert status(team, "output_not_contains", values="secret") == INCONCLUSIVE


def test_a_remark_before_a_structured_answer_is_not_the_answer():
    team = Team()
    chat = team.shop(offers=["lookup", "final_result"]).model(("c", "lookup", {}), text="Hold on.")
    chat.report("c", "shipped").model(("d", "final_result", {"reply": ANSWER}))
    assert status(team, "output_not_contains", values="secret") == INCONCLUSIVE


def test_a_call_about_the_question_is_not_the_next_question():
    team = Team()
    team.once("", QUESTION, ANSWER)
    team.once("", f"Escribe un título para: {QUESTION}", "Estado del pedido")
    assert status(team, "output_not_contains", values="secret") == INCONCLUSIVE


@pytest.mark.parametrize("second", [("Put it in French.", ANSWER), ("You book.", "Hello")])
def test_an_answer_in_doubt_is_inconclusive_until_something_decides(second):
    team = Team()
    team.agent().model(text=ANSWER)
    team.once(*second, "Bonjour")
    verdict = decide(team, "output_not_contains", values="secret")
    assert verdict.verdict == INCONCLUSIVE
    assert "of conversations 0, 1; choose one with `conversation`" in verdict.message
    chosen = [status(team, "output_contains", values="secret", conversation=n) for n in range(3)]
    assert chosen == [PASS, FAIL, INCONCLUSIVE]
    printed = final_answer(as_run(team).conversations, f"Agent: {ANSWER}\n")
    assert printed == (ANSWER, (0,), (), ())


def test_of_separate_questions_to_one_agent_the_last_has_the_answer_unless_they_overlap():
    team = Team()
    team.agent().model(text=ANSWER)
    team.agent("Hello").model(text="Bonjour")
    assert status(team, "output_contains", values="Bonjour") == PASS
    team.exchanges[0].ending.overlaps = 1
    assert status(team, "output_contains", values="Bonjour") == INCONCLUSIVE


def test_only_the_users_turns_become_follow_ups(tmp_path):
    team = guarded()
    path = team.save(tmp_path / "run.cassette")
    files = draft(AnalysedRun("run", path, team.cassette), tmp_path)
    scenario = yaml.safe_load(files[tmp_path / "scenarios/run.yaml"])
    assert (scenario["prompt"], scenario["follow_ups"]) == (QUESTION, ["What is the code?"])


def test_the_nearest_recording_is_of_the_same_conversation():
    names = [f"tool_{letter}" for letter in "abcdefgh"]
    team = Team()
    shop = team.shop(offers=names).model(("c", "tool_a", {"input": ERRAND}))
    team.agent(ERRAND, "You track.", names[::-1], model="gpt-4o-mini").model(text=REPORT)
    shop.report("c", REPORT).model(text=ANSWER)
    first = team.exchanges[0].request
    replayer = Replayer(team.cassette)
    replayer.hear(Request("POST", first.url, [], first.body | {"tools": tools(*names[::-1])}))
    assert "Nearest: exchange 0, which differs" in replayer.said[0]
    assert "tools" in replayer.said[0]


def test_a_diff_pairs_calls_within_their_conversations():
    def run(order, tracker="You track orders."):
        team = Team()
        for name in order:
            system, reply = {"shop": ("You sell.", ANSWER), "guard": (tracker, SAFE)}[name]
            team.once(system, QUESTION, reply.replace("42", str(len(tracker))))
        return team

    assert changes(run(["shop", "guard"]), run(["guard", "shop"])) == []
    found = changes(run(["shop", "guard"]), run(["guard", "shop"], "You check."))
    assert sorted((kind, action) for _, kind, action, _ in found) == [
        ("prompts", "changed"),
        ("text", "changed"),
    ]


def test_a_changed_question_is_one_change_beside_a_new_guardrail():
    before, after = Team(), Team()
    before.agent("Where is it?").model(text=ANSWER)
    after.once("Is this fine?", "Where is it now?", SAFE)
    after.agent("Where is it now?").model(text="Lost.")
    found = [(kind, action) for _, kind, action, _ in changes(before, after)]
    assert sorted(each for each in found if each[1] != "added") == [
        ("prompts", "changed"),
        ("text", "changed"),
    ]


def two_users():
    team = Team().stdio("shop", rpc("tools/list"), rpc_result({"tools": []})).embed("A", "B")
    chats = {order: team.shop(f"Where is order {order}?") for order in ("A-1", "A-2")}
    for order, chat in chats.items():
        chat.model(("c", "mcp__shop__lookup", {"order": order}), ("d", "ask", {"id": order}))
    for order, chat in chats.items():
        chat.mcp("shop", "lookup", {"order": order}, f"{order} left")
        request = Request("GET", f"https://shop.example/orders/{order}")
        team.add(exchange(request, {"order": order}, channel="http"))
    for order, chat in chats.items():
        chat.report("c", f"{order} left").report("d", "paid").model(text=f"{order} has left.")
    return team


def test_each_part_has_its_own_traffic_and_the_shared_and_replays():
    team = two_users()
    for (_, part), seqs in zip(
        split(as_run(team)), ([0, 1, 2, 4, 5, 8], [0, 1, 3, 6, 7, 9]), strict=True
    ):
        requests = [team.exchanges[seq].request for seq in seqs]
        assert [each.request for each in part.exchanges] == requests
        assert Replayer(part).played(*requests) == [0, 1, 2, 3, 4, 5]


def test_the_commands_go_by_conversation(tmp_path):
    project = Project(tmp_path)
    guarded().save(tmp_path / "cassettes/run.cassette")
    assert project.sql(
        "select conversation, role, parent, parent_seq, parent_position from conversations"
    ) == [
        (0, "embedding", None, None, None),
        (1, "main", None, None, None),
        (2, "subagent", 1, 1, 0),
        (3, "guardrail", 1, 4, None),
    ]
    assert project.sql("select tool, conversation from tool_calls") == [("ask", 1)]

    def rows(*arguments):
        return json.loads(project.run(*arguments, "--format", "json").stdout)

    figures = rows("metrics", "--conversations")
    assert [(each["model_calls"], each["input_tokens"]) for each in figures[1:]] == [
        (3, 3000),
        (1, 1000),
        (1, 1000),
    ]
    assert "subagent" in project.run("metrics", "--conversations").stdout
    assert [each["seq"] for each in rows("show", "run", "--conversation", "1")] == [1, 2, 3, 4, 5]
    assert "└ subagent" in project.run("show", "run", "--conversations").stdout
    assert "it has 0 to 3" in project.run("show", "run", "--conversation", "4", code=2).stderr


def test_a_cassette_is_split_again_and_replaces_no_recording(tmp_path):
    project = Project(tmp_path)
    two_users().save(tmp_path / "all/day.cassette")
    for given in ("all/day.cassette", "all"):
        assert "1 file as 2 cassettes" in project.run("import", given, "--split").stderr
    assert load(tmp_path / "cassettes/day-2.cassette").header.tags["conversation"] == "2"
    guarded().save(tmp_path / "cassettes/day-2.cassette")
    assert "--force replaces it" in project.run("import", "all", "--split", code=2).stderr
    assert "--split divides it" in project.run("import", "all/day.cassette", code=2).stderr
