"""Server-sent events, with LF, CRLF or CR line ends."""

import re

from playhead_core.streams.framing.base import Event, Framing

# A CR at the very end of the buffer may be half of a CRLF, so it ends nothing yet.
_BLANK_LINE = re.compile(rb"(?:\n|\r\n?+)(?:\n|\r\n|\r(?=[^\n]))")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Most events look like this. The second way takes all that is left, so that nothing is skipped.
_USUAL_EVENT = re.compile(rb"((?:event: (.++)\n)?data: (.*+)\n\n)|(?s:.+)")


class ServerSentEvents(Framing):
    def usual_events(self, chunk: bytes) -> list[Event]:
        return [
            Event(raw, data, name.decode(errors="replace") if name else None)
            for raw, name, data in ([] if b"\r" in chunk else _USUAL_EVENT.findall(chunk))
            if raw
        ]

    def find_end(self, buffer: bytearray, start: int, searched: int) -> int | None:
        found = _BLANK_LINE.search(buffer, max(start, searched - 3))
        return found.end() if found else None

    def read(self, raw: bytes) -> Event:
        data, name = [], None
        for line in raw.splitlines():
            field, value = _split_field(line)
            if field == b"data":
                data.append(value)
            elif field == b"event":
                name = value.decode(errors="replace")
        return Event(raw, b"\n".join(data), name)

    def with_data(self, event: Event, data: bytes) -> Event:
        lines, replaced = [], False
        for line in event.raw.splitlines(keepends=True):
            text = line.rstrip(b"\r\n")
            if _split_field(text)[0] != b"data":
                lines.append(line)
            elif not replaced:
                line_end, replaced = line[len(text) :], True
                between = (line_end or b"\n") + b"data: "
                lines.append(b"data: " + data.replace(b"\n", between) + line_end)
        return Event(b"".join(lines), data, event.name)


def _split_field(line: bytes) -> tuple[bytes, bytes]:
    field, _, value = line.removeprefix(_BYTE_ORDER_MARK).partition(b":")
    return field, value.removeprefix(b" ")
