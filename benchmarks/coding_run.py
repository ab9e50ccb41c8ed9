"""A made-up coding agent's run, in which no text comes twice.

Its prose is Python's language reference, and the files that it reads are the standard library.
"""

import sysconfig
from datetime import datetime
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.jsonvalue import JsonObject
from playhead_core.run_info import RunFooter, RunHeader, Surroundings
from playhead_replayer.scripted import Turn, openai_chat
from tests.analysis.traffic import CHAT_URL

PROMPT_LENGTH, SAID_LENGTH, FILE_LENGTH = 60_000, 280, 1_000
# Where and when a run is made.
type Place = tuple[str, datetime]
HERE: Place = ("/home/dev/shop", datetime.fromisoformat("2026-03-04T09:07:05-08:00"))
ELSEWHERE: Place = ("/builds/ci/job-7/shop", datetime.fromisoformat("2027-11-21T17:45:30+00:00"))


@cache
def _prose() -> str:
    paragraphs = (each for topic in topics.values() for each in topic.split("\n\n"))
    return "\n".join(dict.fromkeys(" ".join(each.split()) for each in paragraphs))


@cache
def _code() -> str:
    library = Path(sysconfig.get_path("stdlib"))
    return "".join(file.read_text(errors="replace") for file in sorted(library.glob("*.py")))


def _piece(text: str, start: int, length: int) -> str:
    assert start + length <= len(text), "there is no more text that has not been used"
    return text[start : start + length]


def prompt(length: int = PROMPT_LENGTH) -> str:
    return _piece(_prose(), 0, length)


def file_text(number: int, length: int = FILE_LENGTH) -> str:
    return _piece(_code(), number * length, length)


def turn(number: int, turns: int, folder: str) -> Turn:
    """Return the model's turn: a few sentences, and a call for the next file if there is one."""
    said = _piece(_prose(), PROMPT_LENGTH + number * SAID_LENGTH, SAID_LENGTH)
    calls = [("read_file", {"path": f"{folder}/src/{number}.py"})]
    return Turn(said, calls if number < turns - 1 else [])


def conversation(turns: int, place: Place = HERE, changed_every: int = 0) -> Cassette:
    """Build the run's cassette. The prompt too grows with `turns`, so that all content does."""
    messages = [_system(prompt(PROMPT_LENGTH * turns // 1_000), place), _user("Review the code.")]
    cassette = _cassette(place)
    for number in range(turns):
        said = turn(number, turns, place[0])
        _ask(cassette, list(messages), said)
        reply = jsonvalue.parse(openai_chat(said, {}, number).frames[0])
        messages.append(reply["choices"][0]["message"])
        result = _edited(file_text(number), number, changed_every)
        messages.append({"role": "tool", "tool_call_id": f"call_{number}_0", "content": result})
    return cassette


def batch(questions: int, place: Place = HERE, changed_every: int = 0) -> Cassette:
    """Build a cassette of separate questions that all have one shape, as in an evaluation."""
    cassette, system = _cassette(place), _system(prompt(200), place)
    for number in range(questions):
        code = _edited(file_text(number, 40), number, changed_every)
        question = _user(f"What does {place[0]}/src/{number}.py do?\n{code}")
        _ask(cassette, [system, question], Turn(f"Answer {number}."), stream=False)
    return cassette


def _edited(text: str, number: int, every: int) -> str:
    """Edit every so many texts, each one differently, since a diff reports an edit only once."""
    if not every or number % every:
        return text
    return f"{text[: len(text) // 2]} edit{number} {text[len(text) // 2 :]}"


def _system(text: str, place: Place) -> JsonObject:
    return {"role": "system", "content": f"Today is {place[1]:%F}. You work in {place[0]}.\n{text}"}


def _user(text: str) -> JsonObject:
    return {"role": "user", "content": text}


def _cassette(place: Place) -> Cassette:
    header = RunHeader("record", place[1], surroundings=Surroundings(working=(place[0],)))
    return Cassette(header, [], RunFooter(exit_code=0))


def _ask(
    cassette: Cassette, messages: list[JsonObject], said: Turn, *, stream: bool = True
) -> None:
    seq, body = len(cassette.exchanges), {"model": "gpt-4o", "stream": stream}
    frames = [Frame(20.0 + at, data) for at, data in enumerate(openai_chat(said, body, seq).frames)]
    request = Request("POST", CHAT_URL, [], body | {"messages": messages})
    ending = Ending(frames[-1].at_ms)
    cassette.exchanges.append(
        Exchange(seq, seq * 100.0, "model", request, Head(10.0, 200), frames, ending)
    )
