import gzip
import json

import pytest

from playhead_core.equivalence import Equivalence
from playhead_core.exchange import Request
from playhead_core.protocols.dialects import dialect_of
from playhead_core.run_info import RunHeader
from tests.analysis.formats.recordings import ASKED, imported, interaction, run_import, vcr, write
from tests.analysis.traffic import CHAT_URL, MESSAGES_URL, sse
from tests.core.protocols.test_decoding import MESSAGES_EVENTS

STREAM_ASKED = ASKED | {"max_tokens": 9, "stream": True}
AGENT = f"""
import anthropic, openai
chat = openai.OpenAI().chat.completions
print(chat.create(**{ASKED}).choices[0].message.content)
print(chat.with_raw_response.create(**{ASKED}, seed=1, prompt_cache_key="new").text)
events = anthropic.Anthropic().messages.create(**{STREAM_ASKED})
print("".join(getattr(getattr(event, "delta", None), "text", "") for event in events))
"""


def test_an_import_replays_to_the_official_sdks(project):
    unsorted = '{"id":"x", "choices":[]}'
    recording = vcr(
        interaction(headers={"content-encoding": ["gzip"], "content-length": ["7"]}),
        interaction(
            unsorted, uri="**REDACTED**", asked=ASKED | {"seed": 1, "prompt_cache_key": "old"}
        ),
        interaction(gzip.compress(sse(*MESSAGES_EVENTS)), uri=MESSAGES_URL, asked=STREAM_ASKED),
    )
    write(project / "run.yaml", recording)
    assert run_import(project / "run.yaml", "--out", project / "cassettes").exit_code == 0
    write(project / "agent.py", AGENT)
    result = project.replay(["python", "agent.py"])
    assert result.stdout.splitlines() == ["Oui ☕", unsorted, "Un café ☕"]


@pytest.mark.parametrize(
    ("recorded", "live", "body", "matches"),
    [
        ("**REDACTED**", CHAT_URL, ASKED, True),
        ("**REDACTED**", CHAT_URL, ASKED | {"model": "other"}, False),
        ("<API_BASE>/chat/completions", CHAT_URL, ASKED, True),
        ("<API_BASE>/chat/completions", MESSAGES_URL, ASKED, False),
        ("https://a.<REGION>.example/m/x%3A0", "https://a.eu-1.example/m/x:0", ASKED, True),
        ("https://a.<REGION>.example/m/x", "https://a.eu-1.example/m/y", ASKED, False),
        (CHAT_URL, "https://a.example/v1/chat/completions", ASKED, False),
    ],
)
def test_a_redacted_url_matches_on_the_rest(recorded, live, body, matches):
    cassette = imported(json.dumps({"interactions": [interaction(uri=recorded)]}))
    [exchange], equivalence = cassette.exchanges, Equivalence(cassette, RunHeader("replay"))
    new = equivalence.canonical_live(exchange.channel, Request("POST", live, [], body), 0)
    differences = equivalence.compare(equivalence.canonical_recorded(exchange), new).differences
    assert (not differences) == matches


GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"
SHOP_URL = "https://shop.example/search"
GOOGLE_KEY = "AIza" + "Sy8Kq2mX9vB4nR7tW1zL5cH3jF6dG0pYaEu"
CONTENTS = {"contents": []}


@pytest.mark.parametrize(
    ("recorded", "live", "more", "matches"),
    [
        (GEMINI_URL, f"{GEMINI_URL}?key=anything", {}, True),
        (f"{GEMINI_URL}?alt=sse", f"{GEMINI_URL}?key={GOOGLE_KEY}&alt=sse", {}, True),
        (SHOP_URL, f"{SHOP_URL}?key={GOOGLE_KEY}", {}, True),
        (SHOP_URL, f"{SHOP_URL}?api_key=test", {}, True),
        (f"{SHOP_URL}?key=XXXXXXXX", f"{SHOP_URL}?key={GOOGLE_KEY}", {}, True),
        (SHOP_URL, SHOP_URL, {"api_key": "test"}, True),
        (GEMINI_URL, f"{GEMINI_URL}?key=anything&alt=sse", {}, False),
        (SHOP_URL, f"{SHOP_URL}?key=PROJ-101", {}, False),
        (SHOP_URL, f"{SHOP_URL}?page_token=x81Jq0aLm2Zr77Pw", {}, False),
        (f"{SHOP_URL}?key=PROJ-101", f"{SHOP_URL}?key={GOOGLE_KEY}", {}, False),
        (SHOP_URL, SHOP_URL, {"key": "blue"}, False),
    ],
)
def test_a_credential_that_vcr_took_out_is_not_missed(recorded, live, more, matches):
    cassette = imported(vcr(interaction(uri=recorded, asked=CONTENTS)))
    [exchange], request = cassette.exchanges, Request("POST", live, [], CONTENTS | more)
    for cassette.header.mode in ("import", "record"):
        equivalence = Equivalence(cassette, RunHeader("replay"))
        old = equivalence.canonical_recorded(exchange)
        found = equivalence.compare(old, equivalence.canonical_live(exchange.channel, request, 0))
        assert (not found.differences) == (matches and cassette.header.mode == "import")


@pytest.mark.parametrize(
    ("asked", "error", "dialect"),
    [
        (ASKED, {"error": {"message": "Slow down"}}, "OpenAIChat"),
        (ASKED, {"type": "error", "error": {"message": "Slow down"}}, "AnthropicMessages"),
        ({"model": "m", "input": "Hi"}, {"error": {"message": "Slow down"}}, "OpenAIResponses"),
        (CONTENTS, {"error": {"message": "Slow down"}}, "Gemini"),
        ({"model": "a car's"}, {"error": "Slow down"}, "NoneType"),
    ],
)
def test_a_failed_call_with_a_redacted_url_is_known_by_its_body(asked, error, dialect):
    entry = interaction(json.dumps(error), uri="**REDACTED**", asked=asked)
    entry["response"]["status"]["code"] = 429
    [exchange] = imported(vcr(entry)).exchanges
    assert type(dialect_of(exchange)).__name__ == dialect
    assert exchange.channel == ("http" if dialect == "NoneType" else "model")
