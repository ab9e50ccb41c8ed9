"""Intercepts stdio servers with no edit to the agent, by a shim for their command on PATH."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from playhead_core.secrets import PLACEHOLDER
from playhead_recorder import discovery
from playhead_recorder.endpoint import PLAYHEAD, ProxyEndpoint

# A shell script, so that the command's other uses start as fast as ever. It looks for the real
# command on the PATH that it was given, past the folders of this run and of any around it.
_FIND_REAL = f"""\
real=
set -f; IFS=:
for folder in $PATH; do
    case $folder in */{discovery.FOLDER_PREFIX}*) continue;; esac
    if [ -x "${{folder:-.}}/${{0##*/}}" ] && [ ! -d "${{folder:-.}}/${{0##*/}}" ]; then
        real=${{folder:-.}}/${{0##*/}}; break
    fi
done
: "${{real:=/not/on/PATH/${{0##*/}}}}"
"""


def can_shim(command: Sequence[str]) -> bool:
    """Tell whether a command is looked up on PATH, where a shim can intercept it."""
    return bool(command) and "/" not in command[0] and command[0] not in ("", ".", "..", "playhead")


def install(endpoint: ProxyEndpoint, servers: Mapping[str, Sequence[str]]) -> None:
    branches: dict[str, list[str]] = defaultdict(list)
    # The longest first, since a server is known by how its arguments begin.
    for name, command in sorted(servers.items(), key=lambda server: -len(server[1])):
        if can_shim(command):
            branches[command[0]].append(_branch(name, command[1:]))
    for program, lines in branches.items():
        endpoint.add_program(program, "\n".join([_FIND_REAL, *lines, 'exec "$real" "$@"']))


def _branch(name: str, arguments: Sequence[str]) -> str:
    tests = [f'[ -z "${discovery.WRAPPED_VARIABLE}" ]', f"[ $# -ge {len(arguments)} ]"]
    tests += [
        f'[ "${{{position}}}" = {shlex.quote(argument)} ]'
        for position, argument in enumerate(arguments, 1)
        if not PLACEHOLDER.search(argument)
    ]
    return f'{" && ".join(tests)} && exec {PLAYHEAD} wrap {shlex.quote(name)} -- "$real" "$@"'
