from robot.api import TestSuiteBuilder as SuiteBuilder
from robot.variables import Variables

from tests.playhead.scenarios.projects import write

TESTS = """
*** Settings ***
Resource    shop.resource

*** Test Cases ***
Only allowed variables arrive
    [Tags]    smoke
    Should Be Equal    %{KEY=none} %{SHOP_URL}    none passed
Pays
    [Tags]    smoke    --dryrun
    Pay    5
Left out
    No Such Keyword
"""
RESOURCE = """
*** Keywords ***
Pay
    [Documentation]    Pays the shop.
    [Arguments]    ${amount}    ${currency}=EUR
    Fail    Declined
"""
RECORDS = """
*** Settings ***
Library    playhead.robot    mode=all

*** Test Cases ***
By the library's mode
    Use Cassette    new
By its own
    VAR    ${mode}    once
    Use Cassette    new    mode=${mode}
By a dictionary
    VAR    &{given}    mode=all
    Use Cassette    new    &{given}
By an expression
    Run Keyword    Use Cassette    new    mode=${{"new_" + "episodes"}}
By Python
    Evaluate    playhead.use_cassette("new", mode="all").__enter__()
By a list
    VAR    @{flags}    --record
    Scenarios Should Pass    @{flags}
"""
FILES = {"tests[1]/shop.robot": TESTS, "tests[1]/shop.resource": RESOURCE}


def test_listing(call, work):
    write(work, FILES | {"tests[1]/bad.ROBOT": "*** Settings ***\nLibary    X\n"})
    listed = call("list_robot", tags=["smoke"])
    assert [(each["kind"], each["name"], each["line"]) for each in listed["items"]] == [
        ("test", "Only allowed variables arrive", 6),
        ("test", "Pays", 9),
        ("resource", "shop", None),
        ("keyword", "Pay", 3),
    ]
    assert listed["items"][-1]["arguments"] == "amount, currency=EUR"
    assert listed["problems"][0].startswith("tests[1]/bad.ROBOT, line 2: Non-existing setting")


def test_listing_runs_no_code(call, work):
    write(work, {"a.robot": "Language: own.py\n", "own.py": "open('ran', 'w')"})
    assert "a.robot, line 1" in call("list_robot")["problems"][0]
    assert not (work / "ran").exists()


def test_a_run_by_tag_and_a_dry_run(call, work):
    write(work, FILES)
    ran = call("run_robot", tags=["smoke", "--dryrun"])
    assert (ran["status"], ran["passed"], ran["failed"]) == ("FAIL", 1, 1)
    failed = ran["items"][0]
    assert (failed["message"], failed["failed_in"]) == ("Declined", "shop.Pay > BuiltIn.Fail")
    dry = call("run_robot", dry_run=True)
    assert (dry["passed"], dry["failed"]) == (2, 1)
    assert "No keyword with name" in dry["items"][0]["message"]
    assert call("read_robot_results") == dry
    assert call("read_robot_results", output=ran["output"]) == ran


def test_the_library_is_listed_and_only_replays(call, work):
    pages = call.every_page("list_robot", library=True)
    assert "Use Cassette" in [each["name"] for page in pages for each in page["items"]]
    write(
        work,
        {"a.robot": RECORDS, "scenarios/a.yaml": {"prompt": "Hi.", "agent": {"command": ["true"]}}},
    )
    ran = call("run_robot")
    *cassettes, scenarios = [each["message"] for each in ran["items"]]
    assert ["no cassette at" in each for each in cassettes] == [True] * 5
    assert "there is no cassettes/a/true.cassette" in scenarios
    assert ran["errors"] == [
        f"WARN: {each} is ignored, since the server has no --allow-record."
        for each in ("mode=once", "mode=all", "mode=new_episodes", "--record")
    ]


def test_a_checks_own_mode_is_no_recording(call, work):
    steps = "Load Cassette    refund\n    Answer Should Contain    e    mode=all"
    head = "*** Settings ***\nLibrary    playhead.robot\n*** Test Cases ***\n"
    write(work, {"a.robot": f"{head}Checks\n    {steps}\n"})
    ran = call("run_robot")
    assert (ran["passed"], ran["errors"]) == (1, [])


def test_a_draft_keeps_text_as_text_and_replaces_nothing(call, work):
    intent = "# Pays  ${{1+1}} %{HOME} C:\\new\n*** Settings ***\nLibrary\tX\u2028 \xa0é"
    asked = {"file": "t/a.robot", "name": "Pays once", "intent": intent, "tags": ["money"]}
    call("draft_robot_test", **asked)
    [test] = SuiteBuilder().build(work / "t/a.robot").tests
    assert Variables().replace_string(test.doc) == intent
    assert (list(test.tags), [step.name for step in test.body]) == (["draft", "money"], ["Fail"])
    assert "would replace t/a.robot" in call.refusal("draft_robot_test", **asked)
    assert "tests/refund.robot" in call.refusal("draft_robot_test", **asked | {"file": "a.py"})
    assert "pattern" in call.refusal("draft_robot_test", **asked | {"name": "A\n    Log    x"})


def test_nothing_to_run_or_read(call, work):
    assert "draft_robot_test" in call.refusal("run_robot")
    assert "call it" in call.refusal("read_robot_results")
    write(work, {"output.xml": "<robot><suite"})
    assert "output.xml" in call.refusal("read_robot_results", output=".")
