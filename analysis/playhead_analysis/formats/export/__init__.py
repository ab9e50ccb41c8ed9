"""Runs in other tools' formats. Adding one is a new file and a row in `writing`."""

from enum import StrEnum


class Target(StrEnum):
    JSONL = "jsonl"
    CASSETTE = "cassette"
    HAR = "har"
    PARQUET = "parquet"
    OTLP = "otlp"
