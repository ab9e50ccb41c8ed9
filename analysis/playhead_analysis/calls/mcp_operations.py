"""What an MCP client asked for, each with its final response however many exchanges that took."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.exchange import Exchange
from playhead_core.hosts import address
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.protocols import mcp
from playhead_core.protocols.dialects.shapes import mapping

# What a repeat of a request may add to it or change.
_ROUND_FIELDS = ("_meta", "inputResponses", "requestState")


class Operation(Struct, eq=False):
    """A request, with the rounds that supplied its input and the polls that fetched its result."""

    first: Exchange
    method: str
    params: JsonObject
    # The exchange that brought the response.
    last: Exchange
    response: JsonObject | None = None
    # What the client answered in each further round.
    inputs: list[JsonObject] = field(default_factory=list)
    is_task: bool = False

    @property
    def question(self) -> JsonObject:
        return {key: value for key, value in self.params.items() if key not in _ROUND_FIELDS}


def operations(exchanges: Sequence[Exchange]) -> list[Operation]:
    found: list[Operation] = []
    to_be_repeated: dict[bytes, Operation] = {}
    tasks: dict[tuple[str, str], Operation] = {}
    for exchange, request, response in _calls(exchanges):
        method, params = str(request["method"]), mapping(request.get("params"))
        if task := tasks.get((exchange.request.url, str(params.get("taskId")))):
            if ending := _task_ending(method, response):
                task.last, task.response = exchange, ending
            continue
        operation = Operation(exchange, method, params, exchange)
        key = jsonvalue.dump([exchange.request.url, method, operation.question], sort_keys=True)
        earlier = to_be_repeated.get(key)
        if earlier and (params.keys() & set(_ROUND_FIELDS[1:]) or mcp.asks_for_login(earlier.last)):
            operation = to_be_repeated.pop(key)
            if not mcp.asks_for_login(operation.last):
                operation.inputs.append(mapping(params.get("inputResponses")))
        else:
            found.append(operation)
        operation.last, result = exchange, dig(response, "result")
        if dig(result, "resultType") == "input_required" or mcp.asks_for_login(exchange):
            to_be_repeated[key] = operation
        elif task_id := _task_begun(result):
            operation.is_task, tasks[exchange.request.url, task_id] = True, operation
        else:
            operation.response = response
    return found


def _task_begun(result: jsonvalue.Json) -> str | None:
    task = result if dig(result, "resultType") == "task" else None
    task_id = dig(result, "task", "taskId") or dig(task, "taskId")
    return task_id if isinstance(task_id, str) else None


def _task_ending(method: str, response: JsonObject | None) -> JsonObject | None:
    """The response that the task's request would have had, once a poll shows it."""
    if method == "tasks/result":
        return response
    task = mapping(dig(response, "result"))
    if method == "tasks/get" and task.keys() & {"result", "error"}:
        return task
    if task.get("status") == "failed":
        return {"error": {"message": task.get("statusMessage") or "the task failed"}}
    return None


def _calls(
    exchanges: Sequence[Exchange],
) -> Iterator[tuple[Exchange, JsonObject, JsonObject | None]]:
    # A resumed stream, and HTTP+SSE as other recorders store it, deliver responses on a GET.
    elsewhere: dict[tuple[str, str], deque[JsonObject]] = defaultdict(deque)
    for exchange in exchanges:
        if exchange.request.method == "GET":
            for response in filter(mcp.is_response, _messages(exchange)):
                elsewhere[host_of(exchange), repr(response.get("id"))].append(response)
    for exchange in exchanges:
        try:
            pairs = mcp.calls(exchange)
        except LimitError:
            pairs = [(request, None) for request in mcp.requests_in(exchange.request.body)]
        for request, own in pairs:
            late = None if own else elsewhere.get((host_of(exchange), repr(request["id"])))
            yield exchange, request, late.popleft() if late else own


def _messages(exchange: Exchange) -> list[JsonObject]:
    try:
        return mcp.server_messages(exchange)
    except LimitError:
        return []


def host_of(exchange: Exchange) -> str:
    target = address(exchange.request.url)
    return target.authority if target.host else exchange.request.url
