"""The `playhead` command."""

import gc
import sys


def main() -> None:
    # Imports make many objects and no garbage, so looking for it so often only slows them.
    gc.set_threshold(50_000, 20, 20)
    if sys.argv[1:2] in (["record"], ["replay"]):
        gc.disable()  # The run turns it on again, once it has loaded all that it needs.
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        # As typer does, once it has loaded.
        sys.exit(130)


def _dispatch(arguments: list[str]) -> None:
    """The plain forms of the commands that run most often do not wait for typer to load."""
    match arguments:
        case ["wrap", name, "--", *server] if server and not name.startswith("-"):
            from playhead_recorder.stdio.wrapper import wrap

            wrap(name, server)
        case ["replay", name, "--", *command] if command and not name.startswith("-"):
            from playhead.console import exiting_on_error
            from playhead.engine.command import replay_plainly

            with exiting_on_error():
                replay_plainly(name, command)
        case _:
            from playhead.cli import main as run_command

            gc.freeze()
            run_command()


if __name__ == "__main__":
    main()
