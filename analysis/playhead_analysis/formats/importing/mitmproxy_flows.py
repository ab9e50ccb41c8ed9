"""Reads the flow files that `mitmdump -w` writes, with mitmproxy's own reader."""

import io
import re
from typing import TYPE_CHECKING

from playhead_analysis.formats.importing.traffic import Interaction, Traffic, moment, timing
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Headers
from playhead_core.words import shorten

if TYPE_CHECKING:
    from mitmproxy import http

# A tnetstring dictionary: its length, then the length of its first key.
_START = re.compile(rb"\d{1,12}:\d{1,3}:")


def recognises(data: bytes) -> bool:
    return _START.match(data) is not None


def read(data: bytes) -> Traffic:
    from mitmproxy import exceptions, http
    from mitmproxy.io import FlowReader

    try:
        flows = list(FlowReader(io.BufferedReader(io.BytesIO(data))).stream())
        found = [_interaction(flow) for flow in flows if isinstance(flow, http.HTTPFlow)]
    except exceptions.FlowReadException as error:
        raise PlayheadError(f"mitmproxy cannot read it: {shorten(str(error), 200)}") from None
    # mitmproxy trusts its own files, so a damaged one can raise nearly anything.
    except Exception as error:
        raise PlayheadError(f"its flows are damaged: {shorten(repr(error), 200)}") from None
    messages = (getattr(flow, "websocket", None) for flow in flows)
    left_out = len(flows) - len(found) + sum(len(each.messages) for each in messages if each)
    return Traffic(found, left_out)


def _interaction(flow: "http.HTTPFlow") -> Interaction:
    request, response = flow.request, flow.response
    start = request.timestamp_start
    first_byte = response.timestamp_start if response else start
    end = flow.error.timestamp if flow.error else response and response.timestamp_end
    # A streamed body is not kept, unless mitmproxy ran with `store_streamed_bodies`.
    is_lost = response is not None and response.raw_content is None
    lost = "mitmproxy did not store the body" if is_lost else None
    return Interaction(
        method=request.method,
        # In transparent mode the URL holds an address, and only the Host header has the name.
        url=request.pretty_url,
        request_headers=_headers(request),
        request_body=request.raw_content or b"",
        status=response.status_code if response else None,
        reply_headers=_headers(response) if response else [],
        reply_body=(response and response.raw_content) or b"",
        started_at=moment(start),
        timing=timing((first_byte - start) * 1000, ((end or first_byte) - start) * 1000),
        error=flow.error.msg if flow.error else lost,
    )


def _headers(message: "http.Message") -> Headers:
    return [
        (name.decode(errors="replace").lower(), value.decode(errors="replace"))
        for name, value in message.headers.fields
    ]
