"""Finds who served a model call and its list price, in the data that genai-prices ships."""

import re
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from playhead_core.hosts import address
from playhead_core.protocols.dialects import DecodedCall
from playhead_core.redactions import PLACEHOLDER

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, Provider

# Vendors' hosts that genai-prices does not list.
_MORE_HOSTS = {"api.together.ai": "together", "bedrock-mantle.": "aws"}
_OLLAMA_PORT = 11434
# What may follow a model's name and leave it the same model: a date, a revision or a release stage.
_SAME_MODEL = re.compile(
    r"(?:[-@:_.]?(?:\d{3,}|\d\d-\d\d|v\d+(?::\d+)?|latest|preview|exp|beta|instruct|default)"
    r"|:\d+k?)*"
)


def provider(url: str) -> str | None:
    """Return the vendor that a URL belongs to, or else its host."""
    return _vendor(url) or address(url).host or None


def cost_usd(call: DecodedCall, url: str, when: datetime | None) -> float | None:
    """Price a call at that day's list price. On an unknown host, the model's name decides."""
    usage = call.reply.usage
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    if (listed := _listing(call, url)) is None:
        return None
    vendor, model = listed
    import genai_prices

    units = usage.billed_units | {
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_reasoning_tokens": usage.reasoning_tokens,
    }
    try:
        # It warns of each kind of unit for which a model has no price of its own.
        with warnings.catch_warnings(action="ignore"):
            price = model.calc_price(
                genai_prices.Usage(
                    input_tokens=usage.input_tokens,
                    output_tokens=usage.output_tokens,
                    **{name: number for name, number in units.items() if number},
                ),
                vendor,
                genai_request_timestamp=when or datetime.now(UTC),
                price_context={name: value for name, value in usage.price_context.items() if value},
            )
    except ValueError:
        # Counts that contradict each other.
        return None
    return float(price.total_price)


def _listing(call: DecodedCall, url: str) -> "tuple[Provider, ModelInfo] | None":
    target, vendor = address(url), _vendor(url)
    # Ollama runs open models under their makers' names, and does not charge by the token.
    if call.dialect.name == "ollama" or target.port == _OLLAMA_PORT or "ollama" in url.lower():
        return None
    # Bedrock's own id for a model is in the URL, and says which region's price applies.
    names = (call.prompt.model, call.model) if vendor == "aws" else (call.model,)
    return next(filter(None, (_find(name.lower(), vendor) for name in names if name)), None)


@lru_cache(maxsize=1024)
def _find(name: str, vendor: str | None) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    name = name.removeprefix("models/")
    try:
        found = get_snapshot().find_provider_model(name, None, vendor, None)
    except LookupError:
        return None
    # The library matches by prefix, and would price a new model as an earlier one.
    left_over = list(_left_over(found[1].match, name))
    return found if not left_over or any(map(_SAME_MODEL.fullmatch, left_over)) else None


def _left_over(clause: "MatchLogic", name: str) -> Iterator[str]:
    """Yield the unmatched end of the name, for each way in which the clause matches it."""
    from genai_prices import types

    if not clause.is_match(name):
        return
    match clause:
        case types.ClauseOr(or_=parts) | types.ClauseAnd(and_=parts):
            for part in parts:
                yield from _left_over(part, name)
        case types.ClauseStartsWith(starts_with=text) | types.ClauseContains(contains=text):
            yield name.partition(text.lower())[2]
        case types.ClauseRegex(regex=pattern) if found := re.search(pattern, name):
            yield name[found.end() :]
        case _:
            yield ""


@lru_cache(maxsize=256)
def _vendor(url: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    # An import's URL may have lost its region.
    url = PLACEHOLDER.sub("redacted", url)
    try:
        return get_snapshot().find_provider(None, None, url).id
    except LookupError:
        host = address(url).host
        return next((name for start, name in _MORE_HOSTS.items() if host.startswith(start)), None)
