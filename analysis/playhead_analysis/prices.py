"""Who served a model call and what it cost, from the data that genai-prices ships."""

import warnings
from datetime import datetime
from functools import lru_cache
from urllib.parse import urlsplit

from playhead_core.dialects import ModelCall


def provider(url: str) -> str | None:
    """The vendor that a URL belongs to, or else its host."""
    try:
        return _vendor(url) or urlsplit(url).hostname
    except ValueError:
        return None


def cost_usd(call: ModelCall, url: str, when: datetime | None) -> float | None:
    """At the list price of that day. On a host of no known vendor, the model's name decides."""
    usage = call.reply.usage
    if call.model is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    import genai_prices

    units = usage.billed_units | {
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_reasoning_tokens": usage.reasoning_tokens,
    }
    try:
        # It warns of each kind of unit for which a model has no price of its own.
        with warnings.catch_warnings(action="ignore"):
            price = genai_prices.calc_price(
                genai_prices.Usage(
                    input_tokens=usage.input_tokens,
                    output_tokens=usage.output_tokens,
                    **{name: number for name, number in units.items() if number},
                ),
                call.model,
                provider_id=_vendor(url),
                genai_request_timestamp=when,
                price_context={name: value for name, value in usage.price_context.items() if value},
            )
    except (LookupError, ValueError):
        # An unknown model, or counts that contradict each other.
        return None
    return float(price.total_price)


@lru_cache(maxsize=256)
def _vendor(url: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, None, url).id
    except LookupError:
        return None
