"""A Robot listener that makes Playhead's keywords replay where a test asks them to record."""

import re
from typing import Any

from robot.api import logger
from robot.libraries.BuiltIn import BuiltIn

_RECORDS = re.compile(r"--record(-failed)?|mode=(once|new.?episodes|all)", re.IGNORECASE)


def start_library_keyword(data: Any, implementation: Any, result: Any) -> None:
    if implementation.owner.real_name == "playhead.robot" and any(map(_records, data.args)):
        data.args = [each for each in data.args if not _records(each)]
        logger.warn(f"{data.name} only replays, since the server has no --allow-record.")


def _records(argument: object) -> bool:
    text = str(argument)
    # Only plain variables, since an expression would run twice.
    if found := re.fullmatch(r"(mode=)?(\$\{[\w ]+\})", text):
        text = f"{found[1] or ''}{BuiltIn().get_variable_value(found[2])}"
    return bool(_RECORDS.fullmatch(text))
