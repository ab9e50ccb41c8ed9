"""Records the cassettes under `examples/` again, in a temp folder and against the mocks."""

import shutil
import sys
import tempfile
from pathlib import Path

from interop import installs
from interop.cases import examples, frameworks
from interop.sealed import run_sealed
from interop.stage import CASSETTE, RECORDING_FOLDER


def main() -> None:
    for example in examples.ALL:
        case = example.recording_case
        for name in case.needs:
            installs.install(name)
        with tempfile.TemporaryDirectory(prefix="example-") as temp:
            folder = Path(temp)
            works, text = run_sealed("frameworks", frameworks.CASES.index(case), folder)
            if not works:
                sys.exit(text)
            kept = frameworks.EXAMPLES / example.cassette
            shutil.copyfile(folder / RECORDING_FOLDER / CASSETTE, kept)
        print(f"{example.cassette}: {text}")


if __name__ == "__main__":
    main()
