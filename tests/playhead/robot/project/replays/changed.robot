*** Settings ***
Library    playhead.robot    mode=all

*** Test Cases ***
The Variable Comes Before The Library's Mode
    [Documentation]    FAIL playhead: *A-9*
    Use Cassette    cassettes/refund/the_server_knows_the_order.cassette
    Connect To MCP Server    orders    python orders_server.py
    Call MCP Tool And Expect Error    lookup_order    order_id=A-9
