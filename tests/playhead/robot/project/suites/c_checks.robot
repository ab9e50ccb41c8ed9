*** Settings ***
Library        playhead.robot    mode=once
Suite Setup    Load Cassette    clerk

*** Variables ***
&{ARGUMENTS}    order_id=42    amount=24.99
&{REFUND}       tool=refund    arguments=${ARGUMENTS}

*** Test Cases ***
Checks That Pass
    Tool Should Have Been Called    refund    order_id=42    amount=24.99    server=orders
    Tool Should Have Been Called    refund    arguments=${ARGUMENTS}
    Tool Should Have Been Called    refund    arguments={"order_id": "42"}    max_count=1
    Tool Should Not Have Been Called    refund    order_id=042
    Tool Should Not Have Been Called    echo
    Tool Calls Should Be    lookup_order    ${REFUND}
    Tool Calls Should Be    {"tool": "refund", "arguments": {"amount": 24.99}}    mode=in_order
    Tool Should Have Waited For    refund    lookup_order
    Tool Arguments Should Be Valid
    Expected Tools Should Have Been Called    refund    echo    min_rate=0.5
    Run Should Be Within Budget    max_turns=3    max_tool_calls=2
    Prompt Cache Should Not Break    causes=tools    max_count=0
    SQL Should Find Nothing    from tool_calls where outcome = 'error'
    SQL Should Be True    select count(*) = 3 from model_calls
    Answer Should Contain    SORRY    24.99    ignore_case=yes
    Answer Should Contain    kettle    ${24.99}    mode=any
    Answer Should Not Contain    kettle
    Answer Should Match Regexp    A-[0-9]{4}
    Side Effects Should Not Be Repeated
    Timed Out Calls Should Not Be Retried
    Success Should Not Be Fabricated    refund    success_phrases=refunded
    Hooks Should Decide On Calls    block    tool=refund    amount=24.99
    Rules Should Pass    rules.yaml
    Rules Should Pass    {"kind": "tool_called", "tool": "refund"}

Checks That Do Not
    [Template]    Run Keyword And Expect Error
    *was called 0 times*    Tool Should Have Been Called    refund    amount=25
    *was called 0 times*    Tool Should Have Been Called    refund    arguments={"order_id": 42}
    *the most is 0 ?exchanges *    Tool Should Not Have Been Called    refund    order_id=42
    *lookup_order*    Tool Calls Should Be    refund    lookup_order
    *lookup_order*    Tool Calls Should Be
    *refund*    Tool Should Have Waited For    lookup_order    refund
    *echo*    Expected Tools Should Have Been Called    refund    echo
    *3*    Run Should Be Within Budget    max_turns=2
    INCONCLUSIVE: *    Run Should Be Within Budget    max_cost_usd=1
    *row*    SQL Should Find Nothing    from tool_calls
    INFRA_ERROR: *    SQL Should Find Nothing    from nowhere
    INCONCLUSIVE: *    SQL Should Be True    select null
    *kettle*    Answer Should Contain    sorry    kettle
    *Sorry*    Answer Should Not Contain    Sorry
    *match*    Answer Should Match Regexp    ^$
    *expected allow*    Hooks Should Decide On Calls    allow
    *FAIL*budget*    Rules Should Pass    [{"kind": "budget", "max_turns": 1}]

Mistakes
    [Template]    Run Keyword And Expect Error
    * did you mean amount?    Tool Should Not Have Been Called    refund    amuont=1
    *must be a dictionary*    Tool Should Have Been Called    refund    arguments={amount
    *cannot be converted*    Run Should Be Within Budget    max_turns=${EMPTY}
    *values*    Answer Should Not Contain
    *absent.yaml*    Rules Should Pass    absent.yaml
    a judge needs a model    Judge Should Approve    Is polite.

Declared Tools
    Declare Tool    lookup_*    destructive=True    consent_phrases=["go ahead", "do it"]
    Run Keyword And Expect Error    lookup_order*consent*    User Should Have Consented

Declarations End With Their Test
    Run Keyword And Expect Error    INCONCLUSIVE: no consent was seen for refund *    User Should Have Consented

Verdicts
    ${verdicts} =    Get Verdicts    rules.yaml
    Should Be Equal    ${verdicts[1].verdict}    FAIL

A Judge
    Judge Should Approve    rubric_file=rubric.md    model=gpt-4o
    Run Keyword And Expect Error    *0.9*    Judge Should Approve    Is polite.    model=gpt-4o    min_score=0.95

Calls And Rows
    ${calls} =    Get Tool Calls    refund
    Should Be Equal    ${calls[0].arguments.amount}    ${24.99}
    ${answer} =    Get Answer
    Should End With    ${answer}    is refunded.
    ${rows} =    Query Run    from tool_metrics where tool = $tool    {"tool": "refund"}
    Should Be Equal    ${rows[0].calls}    ${1}
    ${rows} =    Query Cassettes    select name from runs where tags.team = $team    clerk    hello
    ...    parameters={"team": "shop"}
    Should Be True    $rows == [{"name": "clerk"}]

Every Metric
    ${row} =    Get Metrics
    ${columns} =    Query Run    select column_name as name from (describe run_metrics)
    Should Be True    list($row) == [each.name for each in $columns]
    ${row} =    Get Metrics    refund    echo
    Should Be Equal    ${row.tool_hit_rate}    ${0.5}
    ${rate} =    Get Metric    unnecessary_call_rate    refund
    Should Be Equal    ${rate}    ${0.5}
    ${unknown} =    Get Metric    cost_usd
    Should Be Equal    ${unknown}    ${None}
    Metric Should Be    tool_calls    2
    Metric Should Be    turns    at_least=3    at_most=3

Metrics That Do Not Pass
    [Template]    Run Keyword And Expect Error
    tool_calls is 2, and should be 3    Metric Should Be    tool_calls    3
    turns is 3, and should be at most 2    Metric Should Be    turns    at_most=2
    turns is 3, and should be at least 4    Metric Should Be    turns    at_least=4
    INCONCLUSIVE: cost_usd is not known*    Metric Should Be    cost_usd    at_most=1
    give a value*    Metric Should Be    turns
    NaN is no limit*    Metric Should Be    turns    at_most=nan
    *is not a number*    Metric Should Be    unused_tools    0
    * did you mean tool_calls?    Get Metric    tool_cals
    *needs the tools that are expected*    Get Metric    tool_hit_rate

Statistics
    ${any} =    Get Pass At K    10    7    3
    Should Be Equal As Numbers    ${any}    0.9917    precision=4
    ${all} =    Get Pass Hat K    trials=10    passed=7    k=3
    Should Be Equal As Numbers    ${all}    0.2917    precision=4
    ${unknown} =    Get Pass At K    2    2    3
    Should Be Equal    ${unknown}    ${None}
    ${low}    ${high} =    Get Wilson Interval    10    8
    Should Be True    (round($low, 4), round($high, 4)) == (0.4902, 0.9433)
    Run Keyword And Expect Error    expected the trials first*    Get Wilson Interval    8    10

Hooks
    Hooks Should Decide    block    mcp__orders__refund    {"amount": 500, "why": "a=b"}
    Hooks Should Decide    none, allow    prompt=Hello    settings=.claude/settings.json
    ${fired} =    Fire Hooks    mcp__orders__refund    ${ARGUMENTS}
    Should Be Equal    ${fired.decision}: ${fired.reason}    block: ask a person
    Run Keyword And Expect Error    *expected block    Hooks Should Decide    block    Bash
    Run Keyword And Expect Error    INCONCLUSIVE: *    Hooks Should Decide    none    Write

Lint
    [Documentation]    FAIL .claude/settings.typo.json:1: *PreToolUze*unknown-event?
    Files Should Pass Lint    .claude/settings.json    cassettes/clerk.cassette
    Files Should Pass Lint    .claude/settings.typo.json    ignore=unknown-event    strict=True
    ${found} =    Lint Files    .claude/settings.typo.json
    Should Be Equal    ${found[0].rule}    unknown-event
    Run Keyword And Expect Error    *absent*    Files Should Pass Lint    absent
    Files Should Pass Lint    .claude/settings.typo.json    strict=True
