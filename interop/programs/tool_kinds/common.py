"""Tools that every framework takes, whose results and errors are hard to give back."""

import asyncio
import datetime
import decimal
import functools
import random
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import openai
import pydantic

MODEL = "gpt-5-mini"
SERVER = {"command": "playhead", "args": ["wrap", "stock", "--", "python", "stock_server.py"]}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


class Line(pydantic.BaseModel):
    unit_price: decimal.Decimal = pydantic.Field(alias="unitPrice")
    id: uuid.UUID
    day: datetime.date


@dataclass
class Order:
    lines: list[Line]
    sizes: tuple


@dataclass
class Basket:
    owner: str = "Ada"
    items: list = field(default_factory=list)


class DeclinedError(Exception):
    def __init__(self, code):
        super().__init__("declined")
        self.code = code


def ran(name):
    with open("ran.txt", "a") as log:
        print(name, file=log)


def nested():
    """Return objects in objects, with no annotation."""
    ran("nested")
    line = Line(unitPrice="2.50", id=uuid.uuid4(), day=datetime.date.today())
    return Order([line], (random.random(), {1: "one"}))


async def slow(number: int) -> str:
    """Answer later than the next call does.

    Args:
        number: Which call it is.
    """
    ran("slow")
    await asyncio.sleep(0.2 / number)
    return f"{number}: {random.random()}"


def declined() -> str:
    """Raise an error with an attribute."""
    ran("declined")
    raise DeclinedError(random.randrange(10**6))


def invalid() -> str:
    """Raise pydantic's error."""
    ran("invalid")
    return str(Line(unitPrice="free"))


def threaded() -> str:
    """Call a model from a thread and from a pool."""
    ran("threaded")
    messages = [{"role": "user", "content": "An aside"}]
    ask = functools.partial(openai.OpenAI().chat.completions.create, model=MODEL, messages=messages)
    thread = threading.Thread(target=ask)
    thread.start()
    thread.join()
    with ThreadPoolExecutor() as pool:
        return pool.submit(ask).result().choices[0].message.content
