"""Builds made-up runs in which several agents, or several users, call models."""

import json

from playhead_core.exchange import Request
from tests.analysis.traffic import Agent, exchange

QUESTION = "Where is my order A-1001?"
ANSWER = "Your order has shipped, and the secret code is 42."
ERRAND = "Find out where order A-1001 is now"
REPORT = "Order A-1001 left the warehouse in Leeds on Monday."
SAFE = json.dumps({"is_safe": True, "reasoning": "It is only about an order."})


def tools(*names):
    return [{"type": "function", "function": {"name": each, "parameters": {}}} for each in names]


class Team(Agent):
    """A run, to which each of its agents adds exchanges."""

    def agent(self, question=QUESTION, system="You run a shop.", offers=(), **request):
        agent = Agent(question, system, **({"tools": tools(*offers)} if offers else {}), **request)
        agent.exchanges = self.exchanges
        agent.messages = agent.messages if system else agent.messages[1:]
        return agent

    def shop(self, question=QUESTION, offers=("lookup", "ask")):
        return self.agent(question, offers=offers)

    def once(self, system, question, reply, history=()):
        agent = self.agent(question, system)
        agent.messages[bool(system) : bool(system)] = history
        return agent.model(text=reply)

    def embed(self, *texts):
        body = {"model": "text-embedding-3-small", "input": list(texts)}
        request = Request("POST", "https://api.openai.com/v1/embeddings", [], body)
        return self.add(exchange(request, {"data": [{"embedding": [0.5]}]}))

    def delegating(self, shop, errand=ERRAND, report=REPORT, model="gpt-4o-mini"):
        id = f"call_{len(self.exchanges)}"
        shop.model((id, "ask", {"input": errand}))
        self.agent(errand, "You track orders.", model=model).model(text=report)
        return shop.report(id, report)


def says(agent, text):
    agent.messages.append({"role": "user", "content": text})
    return agent
