"""The `playhead` command."""

import gc
import sys


def main() -> None:
    # An MCP client is waiting, so the plain form of `wrap` does not wait for typer to load.
    match sys.argv[1:]:
        case ["wrap", name, "--", *server] if server and not name.startswith("-"):
            from playhead_recorder.wrapper import wrap

            wrap(name, server)
        case arguments:
            # Imports make many objects and no garbage, so looking for it so often only slows them.
            gc.set_threshold(50_000, 20, 20)
            if arguments[:1] in (["record"], ["replay"]):
                gc.disable()  # The run turns it on again, once it has loaded all that it needs.
            try:
                from playhead.cli import main as run_command

                gc.freeze()
                run_command()
            except KeyboardInterrupt:
                # As typer does, once it has loaded.
                sys.exit(130)


if __name__ == "__main__":
    main()
