"""The `playhead` command."""

import gc
import sys


def main() -> None:
    # An MCP client is waiting, so the plain form of `wrap` does not wait for typer to load.
    match sys.argv[1:]:
        case ["wrap", name, "--", *server] if server and not name.startswith("-"):
            from playhead_recorder.wrapper import wrap

            wrap(name, server)
        case _:
            # Imports make many objects and no garbage, so looking for it so often only slows them.
            gc.set_threshold(50_000, 20, 20)
            from playhead.cli import main as run_command

            run_command()


if __name__ == "__main__":
    main()
