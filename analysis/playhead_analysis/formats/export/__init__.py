"""Exports runs in other tools' formats. A new one is a file here and a row in `writing`."""

from enum import StrEnum


class ExportFormat(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"
    CASSETTE = "cassette"
    HAR = "har"
    PARQUET = "parquet"
    OTLP = "otlp"
    ATIF = "atif"
