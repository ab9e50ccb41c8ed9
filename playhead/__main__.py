"""Starts the `playhead` command."""

import gc
import sys


def main() -> None:
    # Imports make many objects and no garbage, so looking for it so often only slows them.
    gc.set_threshold(50_000, 20, 20)
    if sys.argv[1:2] in (["record"], ["replay"], ["engine"]):
        gc.disable()  # The run turns it on again, once it has loaded all that it needs.
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        # The same exit code as typer gives, for a Ctrl-C before it has loaded.
        sys.exit(130)
    except ModuleNotFoundError as error:
        # playhead-client has this file too, so that `wrap` works with the client on PYTHONPATH.
        if error.name not in ("playhead.cli", "playhead.control", "playhead_recorder"):
            raise
        print(
            "playhead: this Python finds only playhead-client, which has no commands. Install "
            "playhead in an environment of its own, and run its `playhead` command.",
            file=sys.stderr,
        )
        sys.exit(2)


def _dispatch(arguments: list[str]) -> None:
    """Run the command. MCP servers wait for the wrapper, and tests for the engine: no typer."""
    match arguments:
        case ["wrap", name, "--", *server] if server and not name.startswith("-"):
            from playhead_recorder.stdio.wrapper import wrap

            wrap(name, server)
        case ["engine"]:
            from playhead.control.server import serve

            serve()
        case _:
            from playhead.cli import main as run_command

            gc.freeze()
            run_command()


if __name__ == "__main__":
    main()
