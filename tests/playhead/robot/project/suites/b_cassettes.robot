*** Settings ***
Library        playhead.robot    mode=once
Library        ../Shop.py
Library        OperatingSystem
Library        Process
Suite Setup    Run Keyword And Expect Error    *belongs in a test*    Use Cassette    shared

*** Test Cases ***
Records A Keyword And A Child Process
    Use Cassette    hello
    Ask The Model    hello
    Run Process    python    -c    from kit import *; ask("from a child")
    ${calls} =    Get Model Calls
    Should Be Equal    ${calls[1].text}    You said: from a child

Replays Them
    Use Cassette    hello    mode=none    out=replayed
    Ask The Model    hello
    Run Process    python    -c    from kit import *; ask("from a child")
    Eject Cassette
    Metric Should Be    cassette_hit_rate    1
    Cassettes Should Not Differ    hello    replayed    fail_on=all

A Swallowed Miss Fails The Test
    [Documentation]    FAIL playhead: *goodbye*
    Use Cassette    hello
    Ask The Model    goodbye

The Missed Run Is Kept
    [Documentation]    FAIL *hello*goodbye*
    ${diff} =    Get Diff    hello    @last
    Should Not Be Empty    ${diff.runs[0].changes}
    Run Keyword And Expect Error    * and not failon    Get Diff    hello    @last    failon=all
    Cassettes Should Not Differ    hello    @last    fail_on=all    max_increase=tokens=10%

A Miss Comes Before What It Caused
    [Documentation]    FAIL playhead: *goodbye*The test then ended with: *HTML* <b>no answer</b>
    Use Cassette    hello
    Ask The Model    goodbye
    Fail    *HTML* <b>no answer</b>

An Agent's Miss Fails At Once
    [Documentation]    FAIL playhead: *goodbye*
    Use Cassette    hello
    Run Agent    python -c    from kit import *; ask("goodbye")
    Fatal Error    It went on.

An Unplayed Call Fails The Test
    [Documentation]    FAIL playhead: *allow_unplayed=True*
    Use Cassette    hello
    Ask The Model    hello

Teardown Is Covered
    Use Cassette    hello
    Ask The Model    hello
    [Teardown]    Ask The Model    from a child

A Failing Test Keeps The Cassette
    [Documentation]    FAIL Not good.*hello.cassette.failed.
    Copy File    cassettes/hello.cassette    before
    Use Cassette    hello    mode=all
    Ask The Model    something else
    Fail    Not good.
    [Teardown]    Eject Cassette

So Does One That Fails After Ejecting It
    [Documentation]    FAIL Not good either.*hello.cassette.failed.
    Use Cassette    hello    mode=all
    Ask The Model    a third thing
    Eject Cassette
    Fail    Not good either.

So Does One That Runs Out Of Time
    [Documentation]    FAIL Keyword timeout 100 milliseconds exceeded.
    Use Cassette    hello    mode=all
    Hurry An Agent

The Cassette Is As It Was
    ${before} =    Get Binary File    before
    ${now} =    Get Binary File    cassettes/hello.cassette
    Should Be True    $before == $now
    Load Cassette    cassettes/hello.cassette.failed
    Answer Should Contain    a third thing
    ${children} =    Count Child Processes
    Should Be Equal    ${children}    ${0}
    Environment Variable Should Not Be Set    HTTPS_PROXY

New Episodes Are Added
    Use Cassette    replayed    mode=new_episodes
    Ask The Model    hello
    Ask The Model    more
    Eject Cassette
    Load Cassette    replayed
    Answer Should Contain    You said: more

A Cost That Is Partly Known
    Use Cassette
    Ask The Model    hello    model=gpt-4o-mini
    Ask The Model    hello
    Metric Should Be    cost_usd    at_least=0.000001
    Run Keyword And Expect Error    cost_usd is *    Metric Should Be    cost_usd    at_most=0
    Run Keyword And Expect Error    INCONCLUSIVE: *, but unpriced_calls is 1
    ...    Metric Should Be    cost_usd    at_most=1

Any name: ../€ will do
    ${run} =    Use Cassette
    Ask The Model    hello
    Should Match    ${{str($run.path)}}    */suites/cassettes/b_cassettes/any_name-will_do-*.cassette

Nothing Recorded Is An Error
    [Documentation]    FAIL *nothing was recorded*
    Use Cassette

Mistakes
    [Template]    Run Keyword And Expect Error
    there is no run to look at*    Get Answer
    no cassette is in use    Eject Cassette
    no cassette at *PLAYHEAD_MODE=once    Use Cassette    absent    mode=none
    *did you mean allow_unplayed?    Use Cassette    hello    allow_unplaid=True
    *absent*    Load Cassette    absent

*** Keywords ***
Hurry An Agent
    [Timeout]    100 ms
    Run Agent    sleep 60
