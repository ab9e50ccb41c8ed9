"""The tools, resources and prompts that MCP's conformance suite asks a server to have.

The suite's npm package describes them but holds no server. This one listens on $PORT.
"""

import base64
import json
import os
import secrets
import warnings

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.streamable_http import EventMessage, EventStore

# The suite never decodes its media.
BLOB = base64.b64encode(b"not really a picture").decode()
IMAGE = {"type": "image", "data": BLOB, "mimeType": "image/png"}
OPTIONS = ["option1", "option2", "option3"]
TITLED = [{"const": f"value{number}", "title": f"Choice {number}"} for number in (1, 2, 3)]


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {
        "type": "resource",
        "resource": {"uri": uri, "mimeType": "text/plain", "text": "Inside"},
    }


FIXED_CONTENT = {
    "test_simple_text": [text("This is a simple text response for testing.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": BLOB, "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("Several"), IMAGE, embedded("test://mixed")],
    "test_error_handling": [text("This tool intentionally returns an error for testing")],
    "json_schema_2020_12_tool": [text("Accepted")],
}
FORMS = {
    "test_elicitation": {"username": {"type": "string"}, "email": {"type": "string"}},
    "test_elicitation_sep1034_defaults": {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {
            "type": "string",
            "enum": ["active", "inactive", "pending"],
            "default": "active",
        },
        "verified": {"type": "boolean", "default": True},
    },
    "test_elicitation_sep1330_enums": {
        "untitledSingle": {"type": "string", "enum": OPTIONS},
        "titledSingle": {"type": "string", "oneOf": TITLED},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": OPTIONS}},
        "titledMulti": {"type": "array", "items": {"anyOf": TITLED}},
    },
}
SCHEMAS = {
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"type": "object", "properties": {"city": {"type": "string"}}}},
        "properties": {"name": {"type": "string"}, "address": {"$ref": "#/$defs/address"}},
        "additionalProperties": False,
    }
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Static text"},
    "test://static-binary": {"mimeType": "image/png", "blob": BLOB},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched"},
}
PROMPTS = {
    "test_simple_prompt": lambda: [text("A simple prompt")],
    "test_prompt_with_arguments": lambda **given: [text(f"Arguments: {given}")],
    "test_prompt_with_embedded_resource": lambda **given: [embedded(given["resourceUri"])],
    "test_prompt_with_image": lambda: [IMAGE, text("Describe it")],
}


def asking(field, kind="string"):
    form = {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}
    return {"method": "elicitation/create", "params": {"message": field, "requestedSchema": form}}


SAMPLING = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Say hello")}], "maxTokens": 50},
}
ROOTS = {"method": "roots/list", "params": {}}
# Since 2026-07-28 a tool asks for input in its result, and is then called again.
ROUNDS = {
    f"test_input_required_result_{name}": rounds
    for name, rounds in {
        "elicitation": [{"user_name": asking("name")}],
        "sampling": [{"capital_question": SAMPLING}],
        "list_roots": [{"client_roots": ROOTS}],
        "capabilities": [{"greeting": SAMPLING}],
        "request_state": [{"confirm": asking("ok", "boolean")}],
        "tampered_state": [{"confirm": asking("ok", "boolean")}],
        "multiple_inputs": [
            {"user_name": asking("name"), "greeting": SAMPLING, "client_roots": ROOTS}
        ],
        "multi_round": [{"step1": asking("name")}, {"step2": asking("color")}],
    }.items()
}
# States are random, as a real server's are, so that a replay must give back the recorded ones.
round_by_state = {None: 0}


def next_round(params):
    if params.request_state not in round_by_state:
        raise MCPError(types.INVALID_PARAMS, "That is not a state of ours")
    rounds, at = ROUNDS[params.name], round_by_state[params.request_state]
    if rounds[at].keys() <= (params.input_responses or {}).keys():
        at += 1
    if at == len(rounds):
        return types.CallToolResult(content=[text(f"state-ok: {params.input_responses}")])
    round_by_state[state := secrets.token_urlsafe()] = at
    return types.InputRequiredResult(input_requests=rounds[at], request_state=state)


async def log_thrice(context, _):
    for stage in ("started", "processing data", "completed"):
        await context.session.send_log_message("info", stage, related_request_id=context.request_id)
        await anyio.sleep(0.05)
    return "Logged"


async def report_progress(context, _):
    for done in (0, 50, 100):
        await context.session.report_progress(done, 100)
        await anyio.sleep(0.05)
    return "Done"


async def sample(context, params):
    message = types.SamplingMessage(role="user", content=text(params.arguments["prompt"]))
    reply = await context.session.create_message(
        [message], max_tokens=100, related_request_id=context.request_id
    )
    return f"LLM response: {reply.content.text}"


async def elicit(context, params):
    form = {"type": "object", "properties": FORMS[params.name]}
    reply = await context.session.elicit_form("Fill this in", form, context.request_id)
    return f"Elicitation completed: action={reply.action}, content={json.dumps(reply.content)}"


async def make_client_reconnect(context, _):
    await context.close_sse_stream()
    await anyio.sleep(0.1)
    return "Reconnected"


ACTIONS = {
    "test_tool_with_logging": log_thrice,
    "test_tool_with_progress": report_progress,
    "test_sampling": sample,
    "test_reconnection": make_client_reconnect,
    **dict.fromkeys(FORMS, elicit),
}


async def list_tools(*_):
    tools = [
        types.Tool(name=name, description=name, input_schema=SCHEMAS.get(name, {"type": "object"}))
        for name in (*FIXED_CONTENT, *ACTIONS, *ROUNDS)
    ]
    return types.ListToolsResult(tools=tools)


async def call_tool(context, params):
    if params.name in ROUNDS:
        return next_round(params)
    content = FIXED_CONTENT.get(params.name) or [text(await ACTIONS[params.name](context, params))]
    return types.CallToolResult(content=content, is_error=params.name == "test_error_handling")


async def list_resources(*_):
    resources = [types.Resource(uri=uri, name=uri, description=uri) for uri in RESOURCES]
    return types.ListResourcesResult(resources=resources)


async def read_resource(_, params):
    from_template = {"mimeType": "text/plain", "text": f"Data for {params.uri}"}
    return types.ReadResourceResult(
        contents=[{"uri": params.uri, **RESOURCES.get(params.uri, from_template)}]
    )


async def list_prompts(*_):
    return types.ListPromptsResult(
        prompts=[{"name": name, "description": name} for name in PROMPTS]
    )


async def get_prompt(_, params):
    parts = PROMPTS[params.name](**params.arguments or {})
    return types.GetPromptResult(messages=[{"role": "user", "content": part} for part in parts])


async def complete(_, params):
    values = [word for word in ("paris", "park", "test") if word.startswith(params.argument.value)]
    return types.CompleteResult(completion={"values": values})


async def acknowledge(*_):
    return types.EmptyResult()


class Events(EventStore):
    """Lets a client resume a stream. An event's id is its position."""

    def __init__(self):
        self._events = []

    async def store_event(self, stream_id, message):
        self._events.append((stream_id, message))
        return str(len(self._events) - 1)

    async def replay_events_after(self, last_event_id, send_callback):
        stream, _ = self._events[int(last_event_id)]
        for position, (stream_id, message) in enumerate(self._events):
            if position > int(last_event_id) and stream_id == stream and message:
                await send_callback(EventMessage(message, str(position)))
        return stream


# Logging and sampling are deprecated, and the suite tests them all the same.
warnings.simplefilter("ignore")
server = Server(
    "conformance",
    version="1.0.0",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_list_resources=list_resources,
    on_read_resource=read_resource,
    on_subscribe_resource=acknowledge,
    on_unsubscribe_resource=acknowledge,
    on_list_prompts=list_prompts,
    on_get_prompt=get_prompt,
    on_completion=complete,
    on_set_logging_level=acknowledge,
)
app = server.streamable_http_app(event_store=Events(), retry_interval=100)
uvicorn.run(app, port=int(os.environ["PORT"]), log_level="warning")
