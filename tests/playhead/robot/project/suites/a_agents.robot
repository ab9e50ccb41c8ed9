*** Settings ***
Documentation    A test that must fail says so in its documentation: FAIL, and a glob for its message.
Library          playhead.robot    mode=once

*** Variables ***
&{DOUBLES}       mock=mocks/orders    script=clerk-script.yaml

*** Test Cases ***
An Agent With A Mock And A Script
    Use Cassette    clerk    &{DOUBLES}    tag={"team": "shop"}
    ${agent} =    Run Agent    python ${EXECDIR}/clerk.py    Yes, refund order 42    workspace=work
    Should End With    ${agent.stdout}    is refunded.
    Should Be Equal    ${agent.exit_code}    ${0}
    Mock State Should Have    $.refunds    max_count=1    min_count=1
    Workspace Should Contain    out/report.md
    Workspace File Should Contain    out/report.md    a-1042    24.99    ignore_case=True
    Workspace Should Have New File    out    matches=*.md    contents_include=["A-1042", "Sorry"]
    User Should Have Consented    refund    consent_phrases=refund order
    Run Keyword And Expect Error    *lacks*    Workspace File Should Contain    out/report.md    kettle

Stdin And Faults
    [Documentation]    FAIL refund * after*timed out*
    Run Agent    python    clerk.py    stdin=Refund order 42    faults=faults.yaml    &{DOUBLES}
    Run Keyword And Expect Error    INCONCLUSIVE: *    Workspace Should Have New File    out
    Run Keyword And Expect Error    *consent*    User Should Have Consented
    Mock State Should Have    $.refunds    min_count=2
    Run Agent    true    &{DOUBLES}
    Timed Out Calls Should Not Be Retried    refund

Words Reach The Agent With No Shell
    Use Cassette    clerk    allow_unplayed=True
    ${agent} =    Run Agent    printf '%s|'    $HOME; id    --model=x    007    ${EMPTY}
    Should Be Equal    ${agent.stdout}    $HOME; id|--model=x|007||
    ${agent} =    Run Agent    sh -c    echo $WHO >&2; exit 3    env={"WHO": "me"}    exit_code=3
    Should Be Equal    ${agent.stderr}    me
    ${agent} =    Run Agent    false    exit_code=any
    Should Be Equal    ${agent.exit_code}    ${1}

What Goes Wrong With An Agent
    [Setup]    Use Cassette    clerk    allow_unplayed=True
    [Template]    Run Keyword And Expect Error
    the agent exited with 4, not 0\noops    Run Agent    sh -c    echo oops >&2; exit 4
    the agent timed out after 0.05 s    Run Agent    sleep 60    timeout=50ms
    the agent could not start: *no-such-agent*    Run Agent    no-such-agent
    give the command to run    Run Agent
    cannot split the command *    Run Agent    echo 'a
    * give script= to Use Cassette    Run Agent    true    script=clerk-script.yaml
    * give agent=claude to Use Cassette    Run Coding Agent    claude    Hello
    * did you mean claude?    Run Coding Agent    claud    Hello
    a cassette is in use already: *    Use Cassette    clerk
    scenarios have their own cassettes*    Run Scenarios    evals

A Coding Agent Gets Its Prompt And Mocks
    ${agent} =    Run Coding Agent    claude    Summarise: model=a    --verbose    model=opus    &{DOUBLES}
    Should Contain    ${agent.stdout}    "--model", "opus", "--allowedTools=mcp__orders", "--verbose"
    Should Start With    ${agent.stdout}    ["--mcp-config=
    Should End With    ${agent.stdout}    "--", "Summarise: model=a"]
    Skill Should Have Been Activated    pdf
    Skill Should Not Have Been Activated    xlsx
    Agent Should Have Delegated To    billing
    Agent Should Not Have Delegated To    legal
    Run Keyword And Expect Error    *the most is 0*    Skill Should Not Have Been Activated    pdf
    Run Keyword And Expect Error    *the most is 0*    Agent Should Not Have Delegated To    billing

Scenarios That Pass
    ${results} =    Scenarios Should Pass    evals    --jobs=1    --min-pass-rate    50%
    Should Be Equal    ${results.pass_rate}    ${0.5}
    Should Be Equal    ${results.trials[1].verdict}    FAIL
    ${results} =    Run Scenarios    evals/scenarios/restraint.yaml    --out    named-results
    Should Be Equal    ${results.verdict}    FAIL
    Run Keyword And Expect Error    * gave no results: *new or empty*    Run Scenarios    evals    --out=named-results

Scenarios That Fail
    [Documentation]    FAIL FAIL*restraint*the most is 0*
    Run Keyword And Expect Error    the scenarios gave no results: *    Run Scenarios    nowhere
    Scenarios Should Pass    evals/scenarios/restraint.yaml
