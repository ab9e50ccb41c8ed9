*** Settings ***
Documentation    Run twice: to record, and then with the servers gone.
Library          playhead.robot
Test Setup       Use Cassette

*** Test Cases ***
Over HTTP
    Connect To MCP Server    bank    %{BANK_URL}    headers={"X-Team": "shop"}
    ${tools} =    List MCP Tools
    Should Be Equal    ${tools[0].name}    balance
    Call MCP Tool    refund    amount=30
    ${balance} =    Call MCP Tool    balance
    MCP Result Should Have    ${balance}    result=70
    Tool Calls Should Be    refund    balance

Over HTTP+SSE
    Connect To MCP Server    bank    %{BANK_SSE_URL}
    ${balance} =    Call MCP Tool    balance
    Should Be Equal    ${balance.text}    100
