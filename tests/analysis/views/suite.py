"""The results of a made-up suite, as cassettes."""

from playhead_core.exchange import Ending
from playhead_core.trial import Checked, MockState, Status, Trial
from tests.analysis.traffic import Agent, refund, rpc, rpc_result, text_result

ORDERS = [{"id": number, "item": "teapot", "total": 20, "refunded": 0} for number in range(1, 10)]


def check(assertion, verdict="PASS", message="as expected", evidence=(), **more):
    fields = {"kind": "tool_called", "required": True, "message": message} | more
    return Checked(assertion=assertion, verdict=Status(verdict), evidence=evidence, **fields)


def judged(agent, scenario, *checks, verdict="PASS", name="support", **more):
    trial = {"scenario": scenario, "agent": name, "model": agent.request["model"]} | more
    agent.footer.trial = Trial(verdict=Status(verdict), checks=list(checks), **trial)
    return agent


def refunding(amount, model, repeat):
    agent = refund(amount, f"I have refunded ${amount} for the teapot.", model=model)
    for each in agent.exchanges:
        if each.channel == "mcp":
            each.head.source = "mock"
    after = [order | {"refunded": amount} if order["id"] == 7 else order for order in ORDERS]
    calls = [{"tool": "refund", "arguments": {"order": 7, "amount": amount}, "error": None}]
    agent.footer.mocks = {"shop": MockState({"orders": ORDERS}, {"orders": after}, calls)}
    verdict = "PASS" if amount == 20 else "FAIL"
    checks = [
        check("looks the order up", evidence=(2,)),
        check("refunds the total", verdict, f"refund was called with amount {amount}", (4,)),
        check("is polite", kind="judge", required=False, score=0.9, labelled_by="judge-1"),
    ]
    return judged(agent, "refund", *checks, verdict=verdict, repeat=repeat, is_live=True)


def troubled(model):
    """A replay with a fault, and then a miss."""
    agent = Agent(mode="replay", model=model).model(("a", "lookup", {"order": 7}))
    call = rpc("tools/call", {"name": "lookup", "arguments": {"order": 7}})
    agent.stdio("shop", call, rpc_result(text_result("timed out", isError=True)), "fault")
    agent.exchanges[-1].ending = Ending(80.0)
    agent.report("a", "timed out")
    agent.ask({"error": {"message": "playhead: miss: the request has changed."}}, 400, "miss")
    missed = check("replay", "FAIL", "1 request had no recording", (2,), kind="replay")
    return judged(agent, "outage", missed, verdict="FAIL", is_stale=True, stderr="BadRequestError")


def save_suite(folder, amount=200):
    """`amount` is what the second model refunds on its second try."""
    for model in ("gpt-4o", "gpt-4o-mini"):
        for repeat in (1, 2):
            agent = refunding(
                amount if (model, repeat) == ("gpt-4o-mini", 2) else 20, model, repeat
            )
            agent.save(folder / f"refund/{model}-{repeat}.cassette")
    troubled("gpt-4o").save(folder / "outage/gpt-4o.cassette")
