*** Settings ***
Library        playhead.robot    mode=once
Library        ../Shop.py
Suite Setup    Connect To MCP Server    till    python till.py

*** Variables ***
&{ARGUMENTS}    count=3    name=3

*** Test Cases ***
A Suite's Server Is Live
    MCP Server Should Offer    balance    refund
    Run Keyword And Expect Error    the server lacks pay; it offers balance, refund
    ...    MCP Server Should Offer    pay
    Call MCP Tool    refund    amount=30

It Lasts From Test To Test
    Connect To MCP Server    other    python    till.py    env={"WHO": "me"}
    ${found} =    Call MCP Tool    environment
    MCP Result Should Have    ${found}    WHO=me
    Switch MCP Server    till
    ${balance} =    Call MCP Tool    balance
    Should Be Equal    ${balance.data}    ${70}

A Test's Server Does Not
    ${children} =    Count Child Processes
    Should Be Equal    ${children}    ${1}
    Run Keyword And Expect Error    no MCP server called other *    Switch MCP Server    other

It Cannot Go Around A Cassette
    [Documentation]    FAIL till was connected before the cassette*
    Use Cassette    hello
    Call MCP Tool    balance

Arguments Get The Types Of The Schema
    Use Cassette    mock=mocks/orders
    Connect To MCP Server    orders
    ${echo} =    Call MCP Tool    echo    name=42    count=42    urgent=False    ids=["007"]    id=007
    Should Be True    $echo.data == {"name": "42", "count": 42, "urgent": False, "ids": ["007"], "id": "007"}
    MCP Result Should Have    ${echo}    name=42    count=42    urgent=false
    ${echo} =    Call MCP Tool    echo    ${ARGUMENTS}
    Should Be True    $echo.data == {"name": "3", "count": 3}
    ${echo} =    Call MCP Tool    echo    {"name": "a=b"}
    MCP Result Should Contain    ${echo}    a=b
    Run Keyword And Expect Error    the result lacks *    MCP Result Should Have    ${echo}    name=c
    Run Keyword And Expect Error    the result lacks *    MCP Result Should Contain    ${echo}    c=d
    Tool Arguments Should Be Valid
    ${error} =    Call MCP Tool And Expect Error    echo    count=many
    MCP Result Should Contain    ${error}    many
    Run Keyword And Expect Error    *many*    Tool Arguments Should Be Valid    echo
    Run Keyword And Expect Error    echo did not fail*    Call MCP Tool And Expect Error    echo

A Server's Words Are No Markup
    [Documentation]    FAIL playhead: *HTML* <u>tool</u> failed: *
    Use Cassette    mock=mocks/orders
    Connect To MCP Server    orders
    Call MCP Tool And Expect Error    lookup_order    order_id=007
    Call MCP Tool    *HTML* <u>tool</u>

Servers That Do Not Answer
    Run Keyword And Expect Error    cannot connect to the MCP server a: *no-such-server*
    ...    Connect To MCP Server    a    no-such-server
    Run Keyword And Expect Error    cannot connect to the MCP server b: *\nno database
    ...    Connect To MCP Server    b    sh -c    echo no database >&2
    Run Keyword And Expect Error    cannot connect to the MCP server c: *
    ...    Connect To MCP Server    c    sh -c    cat >/dev/null    timeout=50ms
    Connect To MCP Server    d    python till.py
    Run Keyword And Expect Error    crash: no answer*    Call MCP Tool And Expect Error    crash
    Disconnect From MCP Server
    Disconnect From MCP Server    till
    Run Keyword And Expect Error    there is no MCP server*    List MCP Tools
    Connect To MCP Server    e    python till.py
