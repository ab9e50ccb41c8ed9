"""The `playhead` command."""

import sys


def main() -> None:
    # An MCP client is waiting, so the plain form of `wrap` does not wait for typer to load.
    match sys.argv[1:]:
        case ["wrap", name, "--", *server] if server and not name.startswith("-"):
            from playhead_recorder.wrapper import wrap

            wrap(name, server)
        case _:
            from playhead.cli import main as run_command

            run_command()


if __name__ == "__main__":
    main()
