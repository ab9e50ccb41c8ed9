"""Amazon's binary event stream, which Bedrock replies in.

A message is its total length, its headers' length and a CRC32 of those two; then the headers,
the payload, and a CRC32 of all that came before.
"""

import struct
from zlib import crc32

from playhead_core.streams.framing.base import Event, Framing

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
# A header value's size by its type code. The codes left out, 6 and 7, give their own length.
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
_STRING_TYPE = 7


def starts_event_stream(data: bytes) -> bool:
    return _lengths(data, 0) is not None


class EventStream(Framing):
    def find_end(self, buffer: bytearray, start: int, searched: int) -> int | None:
        lengths = _lengths(buffer, start)
        return start + lengths[0] if lengths and start + lengths[0] <= len(buffer) else None

    def read(self, raw: bytes) -> Event:
        """A cut or corrupt message carries nothing."""
        lengths = _lengths(raw, 0)
        if not lengths or lengths[0] != len(raw) or raw != _checksummed(raw[:-_CHECKSUM_BYTES]):
            return Event(raw)
        payload_start = _PRELUDE.size + lengths[1]
        headers = _headers(raw[_PRELUDE.size : payload_start])
        name = headers.get(":event-type") or headers.get(":exception-type")
        return Event(raw, raw[payload_start:-_CHECKSUM_BYTES], name or headers.get(":error-code"))

    def with_data(self, event: Event, data: bytes) -> Event:
        headers = event.raw[_PRELUDE.size : -_CHECKSUM_BYTES - len(event.data)]
        return Event(_message(headers, data), data, event.name)


def event_message(name: str, data: bytes) -> bytes:
    """A new event that holds JSON."""
    headers = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    return _message(b"".join(_string_header(*each) for each in headers.items()), data)


def _string_header(name: str, value: str) -> bytes:
    key, text = name.encode(), value.encode()
    return bytes([len(key), *key, _STRING_TYPE]) + len(text).to_bytes(2) + text


def _message(headers: bytes, data: bytes) -> bytes:
    total = _PRELUDE.size + len(headers) + len(data) + _CHECKSUM_BYTES
    prelude = _checksummed(struct.pack(">II", total, len(headers)))
    return _checksummed(prelude + headers + data)


def _checksummed(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CHECKSUM_BYTES)


def _lengths(data: bytes | bytearray, start: int) -> tuple[int, int] | None:
    if len(data) - start < _PRELUDE.size:
        return None
    total, headers, checksum = _PRELUDE.unpack_from(data, start)
    sound = checksum == crc32(data[start : start + 8])
    return (
        (total, headers) if sound and total >= _PRELUDE.size + headers + _CHECKSUM_BYTES else None
    )


def _headers(data: bytes) -> dict[str, str]:
    headers, at = {}, 0
    while at < len(data) and (name_end := at + 1 + data[at]) < len(data):
        name, kind, at = data[at + 1 : name_end], data[name_end], name_end + 1
        if (size := _VALUE_SIZES.get(kind)) is None:
            size, at = int.from_bytes(data[at : at + 2]), at + 2
        headers[name.decode(errors="replace")] = data[at : at + size].decode(errors="replace")
        at += size
    return headers
