"""Frameworks and SDKs, each running a short program that knows nothing of Playhead."""

import gzip
import re
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from zlib import crc32

from aiohttp import web

from interop.case import Case
from interop.model_apis import FAKE_KEY, calling
from interop.stage import PROGRAMS, Stage
from tests.support.project import ROOT
from tests.support.upstream import Upstream

EXAMPLES = ROOT / "examples"

LOOKUP = ("lookup_order", {"order_id": "A-1001"})
STOCK = ("stock_level", {"item": "teapot"})
SHIPPED, IN_STOCK = "A-1001 has shipped", "teapot: 7 in stock"

OPENAI = {"OPENAI_BASE_URL": "/v1"}
ANTHROPIC = {"ANTHROPIC_BASE_URL": ""}
GEMINI = {"GOOGLE_GEMINI_BASE_URL": ""}
MODEL_KEYS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"]
AWS_KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
TRACES = "/v1/traces/ingest"


def converse(stage: Stage, command: list[str], times: int, calls=(LOOKUP,), **options) -> str:
    """The program holds the same conversation several times: each call in turn, then an answer."""
    return stage.round_trip(
        command,
        calling(*calls),
        model_calls=times * (len(calls) + 1),
        tools=[name for name, _ in calls] * times,
        **{"says": SHIPPED, "keys": MODEL_KEYS} | options,
    )


def openai_agents(stage: Stage, **listener) -> str:
    async def accept(*_):
        return web.Response(status=204)

    stage.routes[TRACES] = accept
    stage.copy_in(EXAMPLES / "openai_agents_agent.py", EXAMPLES / "warehouse_server.py")
    command = ["python", "openai_agents_agent.py"]
    seen = converse(stage, command, 2, [LOOKUP, STOCK], says=IN_STOCK, **listener)
    assert any(each.request.path == TRACES for each in stage.apis.seen), "no trace was uploaded"
    assert all(TRACES not in each.request.url for each in stage.recording.cassette().exchanges)
    replay = stage.replaying.summary
    assert "api.openai.com" in replay["dropped"], f"no trace was answered locally: {replay}"
    return f"{seen}; traces passed on, then answered locally"


def responses_websocket(stage: Stage, **listener) -> str:
    stage.copy_in(PROGRAMS / "websocket_agent.py")
    seen = converse(stage, ["python", "websocket_agent.py"], 1, **listener)
    methods = [each.request.method for each in stage.apis.seen if each.request.path != TRACES]
    assert methods == ["GET"], f"one WebSocket expected, not {methods}"
    return seen


def pydantic_ai(stage: Stage, **listener) -> str:
    stage.copy_in(PROGRAMS / "pydantic_ai_agent.py", EXAMPLES / "warehouse_server.py")
    server = stage.serving(["python", "warehouse_server.py", "streamable-http"], 8000)
    command = ["python", "pydantic_ai_agent.py"]
    return converse(stage, command, 6, [LOOKUP, STOCK], says=IN_STOCK, server=server, **listener)


def langgraph(stage: Stage, **listener) -> str:
    stage.copy_in(EXAMPLES / "langgraph_agent.py")
    return converse(stage, ["python", "langgraph_agent.py"], 2, **listener)


def litellm(stage: Stage, **listener) -> str:
    stage.copy_in(PROGRAMS / "litellm_agent.py")
    models = ["openai/gpt-4.1-mini", "anthropic/claude-sonnet-4-5"]
    if not listener:
        # LiteLLM has base-URL variables of its own for these.
        models += ["gemini/gemini-2.5-flash", "bedrock/us.amazon.nova-pro-v1:0"]
    command = ["python", "litellm_agent.py", *models]
    return converse(stage, command, 2 * len(models), keys=MODEL_KEYS + AWS_KEYS, **listener)


def google_genai(stage: Stage, **listener) -> str:
    stage.copy_in(PROGRAMS / "google_genai_agent.py")
    return converse(stage, ["python", "google_genai_agent.py"], 2, **listener)


def boto3(stage: Stage) -> str:
    stage.copy_in(PROGRAMS / "boto3_agent.py")
    command = ["python", "boto3_agent.py"]
    with stage.upstream(calling(LOOKUP)):
        wrong = dict(zip(AWS_KEYS, [FAKE_KEY, "another-secret"], strict=True))
        refused = stage.recording.record(command, name="refused", env=wrong, code=1)
    assert "InvalidSignature" in refused.stderr, "the mock takes any signature"
    return converse(stage, command, 2, keys=AWS_KEYS) + "; signatures hold"


def boto3_storage(stage: Stage) -> str:
    async def stored_object(request: web.BaseRequest, _: bytes) -> web.Response:
        packed = gzip.compress(b"code ACME-12345678")
        checksum = b64encode(crc32(packed).to_bytes(4)).decode()
        headers = {"content-encoding": "gzip", "x-amz-checksum-crc32": checksum, "etag": '"1"'}
        return web.Response(body=packed, headers=headers)

    async def item(request: web.BaseRequest, _: bytes) -> web.Response:
        body = b'{"Item": {"note": {"S": "code ACME-12345678"}}}'
        return web.Response(body=body, headers={"x-amz-crc32": str(crc32(body))})

    stage.copy_in(PROGRAMS / "boto3_storage.py")
    with Upstream() as aws:
        aws.routes |= {"/shop/notes": stored_object, "/": item}
        command = ["python", "boto3_storage.py", aws.url]
        flags = ["--capture", "localhost", "--secret", r"ACME-\d+"]
        recorded = stage.recording.record(command, *flags, env=dict.fromkeys(AWS_KEYS, FAKE_KEY))
    assert recorded.stdout == "code ACME-12345678\n" * 3
    assert re.fullmatch(r"(code __scrubbed_\d+__\n){3}", stage.recording.replay(command).stdout)
    missed = stage.recording.replay([*command, "misses"], code=1)
    assert missed.stdout == "replay_miss playhead: miss\n" * 7, missed.stdout
    return "checksums hold when scrubbed; 7 services print a miss"


def node_sdks(stage: Stage, **listener) -> str:
    stage.copy_in(EXAMPLES / "node_agent.mjs", EXAMPLES / "warehouse_server.py")
    stage.link_node_modules()
    return converse(stage, ["node", "node_agent.mjs"], 2, [STOCK], says=IN_STOCK, **listener)


def through_both_listeners(
    run: Callable[..., str], client: str, package: str, needs: list[str], base_urls: dict, also=""
) -> list[Case]:
    """Without base URLs, a program dials the provider's real host name."""
    name = run.__name__.replace("_", "-")
    return [
        Case(name, client, package, needs, f"proxy{also}", run),
        Case(name, client, package, needs, f"base URL{also}", partial(run, base_urls=base_urls)),
    ]


CASES = [
    *through_both_listeners(
        openai_agents, "OpenAI Agents SDK", "openai-agents", ["openai-agents"], OPENAI, ", stdio"
    ),
    *through_both_listeners(
        responses_websocket,
        "OpenAI Agents SDK on a WebSocket",
        "openai-agents",
        ["openai-agents"],
        OPENAI,
    ),
    *through_both_listeners(
        pydantic_ai, "Pydantic AI", "pydantic-ai-slim", ["pydantic-ai"], OPENAI | ANTHROPIC | GEMINI
    ),
    *through_both_listeners(langgraph, "LangGraph", "langgraph", ["langgraph"], OPENAI | ANTHROPIC),
    *through_both_listeners(litellm, "LiteLLM", "litellm", ["litellm"], OPENAI | ANTHROPIC),
    *through_both_listeners(google_genai, "google-genai", "google-genai", ["google-genai"], GEMINI),
    Case("boto3", "boto3", "boto3", ["boto3"], "proxy", boto3),
    Case("boto3-storage", "boto3, S3 and DynamoDB", "boto3", ["boto3"], "proxy", boto3_storage),
    *through_both_listeners(
        node_sdks,
        "Node `openai` and MCP client",
        "openai",
        ["node-sdks"],
        OPENAI,
        ", stdio",
    ),
]
