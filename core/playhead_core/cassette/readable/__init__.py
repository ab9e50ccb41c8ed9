"""Reads and writes the text form: one JSON document, laid out to be reviewed in a diff.

What a run did stands at the top, an exchange at a time (`document`). What would differ in a second
recording of it is **varying**, and stands at the end, a line an exchange: times, ids, token
counts, most headers, and where a stream was cut. A **reference** such as `«id 1»` marks where such
a value belongs (`references`).

A stream is kept as its joined texts and its distinct events (`replies`), with the `spelling` that
gives each event its exact bytes again. `layout` breaks the document into short lines.
"""

from playhead_core.cassette.readable.document import ReadableEncoder, read, recognises

__all__ = ["ReadableEncoder", "read", "recognises"]
