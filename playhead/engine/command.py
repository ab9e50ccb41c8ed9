"""A run as the whole of a process."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from playhead_core.errors import Exit, PlayheadError

if TYPE_CHECKING:
    from playhead.engine.result import Summary
    from playhead_core.run_info import Mode


def conclude(mode: "Mode", summary_file: Path | None, run: Callable[[], "Summary"]) -> NoReturn:
    from playhead.engine.result import Summary

    try:
        summary = run()
    except PlayheadError as error:
        if summary_file:
            Summary(mode=mode, exit_code=Exit.ERROR, error=str(error)).write(summary_file)
        raise
    if summary_file:
        summary.write(summary_file)
    # Everything is on disk, and tearing the interpreter down would take a tenth of a short run.
    sys.stdout.flush()
    os._exit(summary.exit_code)
