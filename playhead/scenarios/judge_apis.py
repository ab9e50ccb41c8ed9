"""One question to a judge's model, at whichever provider serves it."""

import time
from collections.abc import Mapping
from typing import NamedTuple

import httpx2

from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.protocols.providers import BASE_URL_VARIABLES
from playhead_recorder.environment import base_urls_in


class _Api(NamedTuple):
    base_url_variable: str
    path: str
    key_variable: str | None


_APIS = {
    "anthropic": _Api("ANTHROPIC_BASE_URL", "/v1/messages", "ANTHROPIC_API_KEY"),
    "gemini": _Api("GOOGLE_GEMINI_BASE_URL", "/v1beta/openai/chat/completions", "GEMINI_API_KEY"),
    "ollama": _Api("OLLAMA_HOST", "/v1/chat/completions", None),
    "openai": _Api("OPENAI_BASE_URL", "/chat/completions", "OPENAI_API_KEY"),
}
_BY_FAMILY = {"claude": "anthropic", "gemini": "gemini"}
_TIMEOUT_SECONDS = 180
_RETRY_AFTER_SECONDS = (1, 4, 15)
_MOST_TOKENS = 4096


def ask(model: str, system: str, question: str, environ: Mapping[str, str]) -> Exchange:
    request = _request(model, system, question, environ)
    for pause in _RETRY_AFTER_SECONDS:
        exchange = _send(request)
        if exchange.status not in (429, 500, 502, 503, 529):
            return exchange
        time.sleep(pause)
    return _send(request)


def _request(model: str, system: str, question: str, environ: Mapping[str, str]) -> Request:
    provider, _, name = model.partition("/")
    if not (name and provider in _APIS):
        provider, name = _BY_FAMILY.get(model.partition("-")[0], "openai"), model
    api = _APIS[provider]
    own_url = base_urls_in(environ).get(api.base_url_variable)
    key = environ.get(api.key_variable or "", "").strip()
    if api.key_variable and not (key or own_url):
        raise PlayheadError(f"the judge's model {model} needs {api.key_variable}")
    url = (own_url or BASE_URL_VARIABLES[api.base_url_variable] or "").rstrip("/") + api.path
    headers, asked = [("content-type", "application/json")], {"role": "user", "content": question}
    if provider == "anthropic":
        headers += [("anthropic-version", "2023-06-01"), *([("x-api-key", key)] if key else [])]
        body = {"model": name, "max_tokens": _MOST_TOKENS, "system": system, "messages": [asked]}
    else:
        headers += [("authorization", f"Bearer {key}")] if key else []
        body = {"model": name, "messages": [{"role": "system", "content": system}, asked]}
    return Request("POST", url, headers, body)


def _send(request: Request) -> Exchange:
    try:
        response = httpx2.post(
            request.url,
            headers=request.headers,
            content=jsonvalue.dump(request.body),
            timeout=_TIMEOUT_SECONDS,
        )
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise PlayheadError(f"cannot reach the judge's model: {error}") from None
    took = round(response.elapsed.total_seconds() * 1000, 2)
    head = Head(took, response.status_code, [("content-type", "application/json")])
    return Exchange(0, 0, "model", request, head, [Frame(took, response.content)], Ending(took))
