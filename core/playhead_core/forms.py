"""Names the extensions of a cassette's forms. A file is written in the form of its extension."""

BINARY, TEXT, JSON_LINES = ".cassette", ".cassette-text", ".jsonl"
EXTENSIONS = (BINARY, TEXT, JSON_LINES)
