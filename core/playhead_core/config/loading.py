"""Loads a YAML file into its model, or reports the first error in it."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from playhead_core.config.document import YamlDocument
from playhead_core.config.models import BAD_KEY, ConfigModel
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import format_path
from playhead_core.words import did_you_mean, shorten

_MAPPING = "must be a mapping of keys to values"
# By pydantic's type of error, where its own words are those of Python.
_PROBLEMS = {
    "model_type": _MAPPING,
    "model_attributes_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": "must be a list, with a dash before each item",
    "string_type": "must be text; put it in quotes",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
}


def load[Model: ConfigModel](path: Path, model: type[Model]) -> Model:
    text = read_settings_text(path)
    try:
        document = YamlDocument(text)
    except PlayheadError as error:
        raise type(error)(f"{path}, {error}") from None
    if document.value is None:
        raise PlayheadError(f"{path}, line 1: the file is empty")
    while True:
        try:
            return model.model_validate(document.value)
        except ValidationError as error:
            errors = error.errors(include_url=False)
        if not sum(_coerce_to_text(document, each) for each in errors):
            line, problem = min(_explain(document, each) for each in errors)
            raise PlayheadError(f"{path}, line {line}: {problem}")


def yaml_file(folder: Path, stem: str) -> Path | None:
    paths = (folder / f"{stem}{suffix}" for suffix in (".yaml", ".yml"))
    return next((path for path in paths if path.is_file()), None)


def error_at(path: Path, keys: Sequence[str | int], problem: str) -> PlayheadError:
    """Build an error that names the line of `keys`, for a problem found after a file has loaded."""
    places = YamlDocument(read_settings_text(path)).locate(keys)
    return PlayheadError(f"{path}, line {places[-1].line if places else 1}: {problem}")


def _coerce_to_text(document: YamlDocument, error: ErrorDetails) -> bool:
    """Replace a number or `true` with its source text where text is wanted. True if it did."""
    if error["type"] != "string_type" or not (places := document.locate(error["loc"])):
        return False
    container, key, _, source_text = places[-1]
    if source_text is None or not isinstance(container[key], int | float):
        return False
    container[key] = source_text
    return True


def _explain(document: YamlDocument, error: ErrorDetails) -> tuple[int, str]:
    path, context = error["loc"], error.get("ctx", {})
    tag_key = str(context.get("discriminator")).strip("'")
    # The key whose line is at fault, below the path.
    key = None
    match error["type"]:
        case "missing":
            path, problem = path[:-1], f"needs the key {path[-1]!r}"
        case "union_tag_not_found":
            problem = f"needs the key {tag_key!r}"
        case "union_tag_invalid":
            key, problem = tag_key, _unknown(tag_key, context["tag"], context["expected_tags"])
        case "value_error":
            problem = str(context["error"])
        case kind if kind == BAD_KEY:
            key, problem = context["key"], context["problem"]
        case _ if error["input"] is None:
            problem = "needs a value"
        case "string_type" if isinstance(error["input"], list):
            problem = "must be one text, and not a list; put text that starts with [ in quotes"
        case kind:
            problem = _PROBLEMS.get(kind) or error["msg"].replace("Input should", "must")
    where = format_path([place.key for place in document.locate(path)])
    places = document.locate(path if key is None else [*path, key])
    return places[-1].line if places else 1, f"{shorten(where, 80) or 'the file'}: {problem}"


def _unknown(noun: str, given: str, expected: str) -> str:
    known = re.findall("'(.*?)'", expected)
    hint = did_you_mean(given, known) or f"; it can be {', '.join(known)}"
    return f"there is no {noun} {shorten(given, 60)!r}{hint}"
