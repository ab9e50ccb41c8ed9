"""Reads from a tool's result whether the call failed, by the rules of kind `error`.

Drift looks for those rules anywhere in two results, since there only a change counts. One result
alone may just be about errors, as a log or a list of tickets is. So outside a shell command's
output, a built-in rule must match at the result's start, or at a field that states a status.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal

from playhead_core import jsonvalue
from playhead_core.equivalence.results.calls import Invocation
from playhead_core.equivalence.results.noise import ActiveRule, NoiseTable
from playhead_core.errors import LimitError
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.protocols.dialects.neutral import ToolResult

# What an outcome rests on: a flag, an exit code, a rule of the user's, a built-in rule, nothing.
type Basis = Literal["reported", "exit_code", "phrase", "shape", "assumed"]

_EXIT_CODE = re.compile(
    r"^[ \[(<]{0,4}(?:(?:the )?(?:process|command) )?"
    r"(?:(?:exit(?:ed)?|finished|failed|completed)(?: with)?(?: exit)?|return)"
    r"[ _]?(?:code|status)[ :=>]{1,3}(-?\d{1,9})\b",
    re.IGNORECASE | re.MULTILINE,
)
_EXIT_CODE_FIELDS = ("exit_code", "exitCode", "returncode", "return_code")
_OUTPUT_FIELDS = ("stdout", "stderr", "output", "outcome")
# Fields in which frameworks wrap what the tool returned.
_WRAPPERS = ("result", "output", "content", "text", "response", "message", "value", "data")
_STATUS_FIELDS = ("error", "errors", "ok", "success", "isError", "is_error")
# Beside other data, these may describe the thing that was fetched, such as a failed payment.
_AMBIGUOUS_FIELDS = ("status", "status_code", "statusCode", "code", "type")
_EXPLANATIONS = ("detail", "details", "reason", "title", "body", "msg", "documentation_url")
# A longer result of reading a file is that file, whatever it says.
_MOST_LINES_OF_AN_ERROR = 3
_LONGEST_READ = 4000
# A log's lines each start with a level or a time, and `2 failed payments` counts what was found.
_LOG_LINE = re.compile(
    r"^\W{0,2}(?:(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|CRITICAL)\b|[\d/ T-]*\d\d:\d\d:\d\d)",
    re.MULTILINE | re.IGNORECASE,
)
_FINDINGS = re.compile(r"\d+ (?:failed|failing|errors?) (?!in \d|occurred)\w")


class FailureReader:
    def __init__(self, users_rules: Mapping[str, JsonObject]) -> None:
        self._table = NoiseTable(users_rules, exact=False).of_kinds("error", "file")
        self._users = users_rules.keys()

    def read(
        self, call: Invocation, result: ToolResult, *, by_shape: bool = True
    ) -> tuple[bool, Basis]:
        """Tell whether a call failed, and what that rests on."""
        if result.is_error:
            return True, "reported"
        rules = self._table.for_call(call, str)
        errors = [each for each in rules if each.rule.kind == "error"]
        text, value = result.text, _parsed(result.text)
        if users := [each for each in errors if each.name in self._users]:
            # JSON may have escaped the phrase's letters.
            texts = [text, jsonvalue.dump(value).decode()] if value is not text else [text]
            if any(any(rule.spans(each)) for rule in users for each in texts):
                return True, "phrase"
        if (code := _exit_code(value, is_command=call.command is not None)) is not None:
            return code != 0, "exit_code"
        # Frameworks clear the flag for whatever a function returns, so a brief error still counts.
        is_long = isinstance(value, str) and _is_long(text)
        if by_shape and not (result.has_status and (call.command or is_long)):
            files = [each for each in rules if each.rule.kind == "file"]
            if call.command and isinstance(value, str):
                failed = _is_anywhere(errors, files, _ends(text))
            else:
                starts = _statements(value, files)
                patterns = [pattern for rule in errors for pattern in rule.patterns]
                failed = any(each.match(start) for start in starts for each in patterns)
            if failed:
                return True, "shape"
        is_stated = any(dig(value, key) is True for key in ("ok", "success"))
        return False, "reported" if result.has_status or is_stated else "assumed"


def _is_long(text: str) -> bool:
    return text.strip().count("\n") >= _MOST_LINES_OF_AN_ERROR


def _ends(text: str) -> str:
    if len(text) <= 2 * _LONGEST_READ:
        return text
    return f"{text[:_LONGEST_READ]}\n{text[-_LONGEST_READ:].partition('\n')[2]}"


def _parsed(text: str) -> Json:
    """Parse a result that is JSON, or a dictionary as Python prints it. Return any other as is."""
    with suppress(LimitError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if (value := jsonvalue.parse_container(text)) is not None:
            jsonvalue.check_depth(value)
            return value
        if text.startswith("{'") and len(text) < _LONGEST_READ:
            with warnings.catch_warnings(action="ignore"):
                return jsonvalue.parse(jsonvalue.dump(ast.literal_eval(text)))
    return text


def _exit_code(value: Json, *, is_command: bool) -> int | None:
    """Return the exit code that a result states before or after the command's output."""
    if isinstance(value, str):
        lines = _ends(value).strip().splitlines()
        around = [*lines[:5], *lines[-4:]] if is_command else lines[:1]
        found = _EXIT_CODE.search("\n".join(around))
        return int(found[1]) if found else None
    # With no output beside it, a code may be that of a job that was looked up, or an API's own.
    if not is_command and all(dig(value, key) is None for key in _OUTPUT_FIELDS):
        return None
    holders = (value, dig(value, "metadata"), dig(value, "outcome"))
    codes = (dig(holder, key) for holder in holders for key in _EXIT_CODE_FIELDS)
    if (code := next((each for each in codes if type(each) is int), None)) is not None:
        return code
    output = dig(value, "output")
    return _exit_code(output, is_command=is_command) if isinstance(output, str) else None


def _is_anywhere(errors: list[ActiveRule], files: list[ActiveRule], text: str) -> bool:
    data = [span for rule in files for span in rule.spans(text + "\n")] if _is_long(text) else []
    starts = (start for rule in errors for start, _ in rule.spans(text))
    return any(all(not first <= start < last for first, last in data) for start in starts)


def _statements(value: Json, files: list[ActiveRule], depth: int = 0) -> Iterator[str]:
    """Yield the parts of a result in which a tool would say that it failed."""
    if isinstance(value, str):
        text = value.strip()[:_LONGEST_READ]
        is_file = _is_long(text) and any(not each.rule.texts for each in files)
        is_log = (
            _LOG_LINE.match(text) and len(_LOG_LINE.findall(text)) * 2 > text.count("\n") + 1 > 1
        )
        if not (is_file or is_log or _FINDINGS.match(text)):
            yield text
    elif isinstance(value, dict) and depth < 3:
        is_bare = value.keys() <= {*_WRAPPERS, *_STATUS_FIELDS, *_AMBIGUOUS_FIELDS, *_EXPLANATIONS}
        for key, held in value.items():
            is_count = key == "errors" and not (is_bare and isinstance(held, list | dict))
            is_status = key in _STATUS_FIELDS and not is_count
            if is_status or (key in _AMBIGUOUS_FIELDS and (is_bare or held == "error")):
                if not isinstance(held, float):
                    yield f'"{key}": {jsonvalue.dump(held)[:200].decode(errors="replace")}'
            elif key in _WRAPPERS and is_bare:
                inner = _parsed(held) if isinstance(held, str) else held
                yield from _statements(inner, files, depth + 1)
    elif isinstance(value, list) and len(value) == 1 and dig(value, 0, "type") == "text":
        yield from _statements(value[0], files, depth + 1)
