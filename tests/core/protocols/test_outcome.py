import pytest

from playhead_core.exchange import Ending, Exchange, Request
from playhead_core.protocols.mcp import error_response
from playhead_core.protocols.outcome import failure, is_complete
from tests.analysis.traffic import (
    CHAT_URL,
    MESSAGES_URL,
    exchange,
    rpc,
    rpc_result,
    sse,
    text_result,
)

CHAT = Request("POST", CHAT_URL, [], {"model": "m", "messages": []})
MESSAGES = Request("POST", MESSAGES_URL, [], CHAT.body)
CALL = Request("POST", "https://tools.example/mcp", [], rpc("tools/call"))
PAGE = Request("GET", "https://shop.example/")
LEFT = Ending(50, "abandoned")
WORDS = {"choices": [{"delta": {"content": "Hi"}}]}
OVERLOADED = {"type": "error", "error": {"message": "Overloaded"}}


def stdio(message, reply, **more):
    return exchange(Request.over_stdio("shop", message), reply, None, "mcp", **more)


CASES = {
    "left after the terminal event": (
        exchange(CHAT, sse(WORDS, "[DONE]"), ending=LEFT),
        True,
        None,
    ),
    "stream ended early": (exchange(CHAT, sse(WORDS)), False, None),
    "empty 200": (exchange(CHAT, b""), False, None),
    "half a body": (exchange(CHAT, b'{"choices": ['), False, None),
    "error in a 200": (exchange(CHAT, OVERLOADED), True, "Overloaded"),
    "error in a stream": (exchange(MESSAGES, sse(OVERLOADED)), False, "Overloaded"),
    "refused": (exchange(MESSAGES, OVERLOADED, 529), True, "HTTP 529: Overloaded"),
    "refused in an array": (exchange(CHAT, [OVERLOADED], 503), True, "HTTP 503: Overloaded"),
    "refused in text": (exchange(CHAT, b"Bad\ngateway", 502), True, "HTTP 502: Bad gateway"),
    "unreachable": (
        exchange(CHAT, b"", 502, ending=Ending(1, error="no route")),
        False,
        "no route",
    ),
    "never answered": (Exchange(0, 0, "model", CHAT), False, None),
    "left after the response": (
        exchange(CALL, sse(rpc_result({})), channel="mcp", ending=LEFT),
        True,
        None,
    ),
    "no response": (exchange(CALL, sse(rpc_result({}, id=9)), channel="mcp"), False, None),
    "accepted": (exchange(CALL, b"", 202, "mcp"), True, None),
    "JSON-RPC error": (stdio(CALL.body, error_response(1, -32601, "What?")), True, "What?"),
    "isError": (stdio(CALL.body, rpc_result(text_result("No.", isError=True))), True, "No."),
    "notification": (stdio({"jsonrpc": "2.0", "method": "notifications/x"}, b""), True, None),
    "page": (exchange(PAGE, b"<p>", channel="http"), True, None),
    "page left": (exchange(PAGE, b"<p", channel="http", ending=LEFT), False, None),
    "page missing": (exchange(PAGE, b"", 404, "http"), True, "HTTP 404"),
}


@pytest.mark.parametrize(("case", "complete", "why"), CASES.values(), ids=CASES)
def test_outcome(case, complete, why):
    assert (is_complete(case), failure(case)) == (complete, why)
