"""Chooses a coding agent's profile, and adds what it needs to the command and the variables.

No file of the user's is changed. The profiles themselves are in `playhead_core.profiles`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from os.path import basename
from typing import NamedTuple

from playhead.engine.declared_servers import documents_in, merged, parse
from playhead_core import jsonvalue, profiles
from playhead_core.cassette import Cassette
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, dig
from playhead_core.protocols.outcome import failure

NO_PROFILE = "none"

_PACKAGE_RUNNERS = frozenset({"npx", "bunx", "pnpx", "uvx"})
_FIELD = re.compile(r"\{(name|command|args)\}")
_SPARE_RETRIES = 2
_VERSION = re.compile(r"(?<=.)(?:@|==).*")


def choose_profile(asked: str | None, command: Sequence[str], recorded: str | None) -> str | None:
    """Return the profile that was asked for, or else the command's, or else the recording's."""
    if asked == NO_PROFILE:
        return None
    if asked and asked not in profiles.names():
        known = ", ".join(profiles.names())
        raise PlayheadError(f"there is no profile {asked!r}: --agent takes {known} or {NO_PROFILE}")
    named = (name for name in profiles.names() if _position_in(command, name) is not None)
    return asked or next(named, recorded)


def check_shell_is_known(agent: str | None) -> None:
    """Refuse to record the tools of a coding agent whose commands no hook can take."""
    profile = profiles.profile(agent)
    if profile.title and not profile.shell:
        able = [it.title for it in map(profiles.profile, profiles.names()) if it.shell]
        raise PlayheadError(
            f"--tools cannot record the shell commands of {profile.title}, which would really run "
            f"in a replay. It can for {', '.join(able)}"
        )


def check_shell_is_reached(
    profile: profiles.Profile, command: Sequence[str], environ: Mapping[str, str]
) -> None:
    """Refuse to start an agent whose own settings would lead its commands past the hook."""
    if not (shell := profile.shell):
        return
    # The run sets the shim's variable over the user's.
    variables: Json = {name: value for name, value in environ.items() if name != shell.variable}
    documents = documents_in(shell.settings or profile.servers, command, environ)
    documents.insert(0, ("the environment", {"env": variables}))
    for key, pattern in shell.obstacles.items():
        found = [(source, dig(document, *key.split("."))) for source, document in documents]
        source, value = next((it for it in reversed(found) if it[1] is not None), ("", None))
        if value and re.search(pattern, jsonvalue.as_text(value)):
            raise PlayheadError(
                f"--tools cannot reach the shell commands of {profile.title} while {source} sets "
                f"{key}. Remove that, or let them really run with --run-tool {shell.tool}"
            )


def _position_in(command: Sequence[str], name: str) -> int | None:
    """Find the word of a command that starts this agent. A script that starts it has none."""
    program = basename(command[0]) if command else None
    known_as = {name, profiles.profile(name).package or name}
    if program in known_as:
        return 0
    if program in _PACKAGE_RUNNERS:
        at = next((at for at, word in enumerate(command) if at and word[:1] != "-"), 0)
        if _VERSION.sub("", command[at]) in known_as:
            return at
    return None


class Launch(NamedTuple):
    command: list[str]
    variables: dict[str, str]


def launch(
    agent: str | None,
    command: Sequence[str],
    added: Mapping[str, Sequence[str]],
    environ: Mapping[str, str],
    recorded: Cassette | None = None,
) -> Launch:
    """Apply a profile to a command. `added` are stdio servers to give the agent, by name."""
    profile = profiles.profile(agent)
    servers, words = profile.servers, list(command)
    wanted = dict(profile.launch.variables)
    if recorded and profile.launch.attempts_variable:
        wanted[profile.launch.attempts_variable] = str(_attempts_to_replay(recorded))
    variables = {name: value for name, value in wanted.items() if name not in environ}
    if added and (obstacle := obstacle_to_adding(agent, command)):
        raise PlayheadError(f"--mcp cannot add {', '.join(added)}: {obstacle}")
    for name, server in added.items():
        if servers.variable and servers.add_document:
            given = variables.get(servers.variable) or environ.get(servers.variable, "")
            more = json.loads(_filled(servers.add_document, name, server))
            variables[servers.variable] = json.dumps(merged(parse(given, servers.variable), more))
        else:
            at = (_position_in(command, agent or "") or 0) + 1 + len(words) - len(command)
            words[at:at] = [_filled(each, name, server) for each in servers.add_arguments]
    return Launch(words, variables)


def obstacle_to_adding(agent: str | None, command: Sequence[str]) -> str | None:
    """Say why MCP servers cannot be added to this agent, or return None if they can."""
    profile = profiles.profile(agent)
    if agent is None:
        return "it needs a coding agent's profile. Use --stdio for a server that the agent starts"
    if profile.servers.add_document:
        return None
    if not profile.servers.add_arguments:
        return f"{profile.title or agent} takes no server from outside its own files"
    if _position_in(command, agent) is None:
        return f"the command must be {agent} itself, so that arguments can be added"
    return None


def login_variable(agent: str | None, recorded: Cassette) -> str | None:
    """Name the variable whose dummy value lets the agent start in a home with no login."""
    requests = (each.request for each in recorded.exchanges if each.traits.is_model)
    logins = profiles.profile(agent).launch.logins
    shown = {
        line
        for request in (requests if logins else ())
        for line in (request.url, *map(": ".join, request.headers))
    }
    fitting = (each for each in logins if any(re.search(each.shown_by, line) for line in shown))
    return next((each.variable for each in fitting), None)


def _attempts_to_replay(recorded: Cassette) -> int:
    """Count the attempts that get past every recorded failure, and a few injected faults."""
    calls = (each for each in recorded.exchanges if each.traits.is_model)
    return 1 + _SPARE_RETRIES + sum(failure(each) is not None for each in calls)


def _filled(template: str, name: str, server: Sequence[str]) -> str:
    """Fill in a profile's template with a server's name and its wrapped command."""
    wrapped = ["playhead", "wrap", name, "--", *server]
    values = {
        "name": name,
        "command": json.dumps(wrapped, ensure_ascii=False),
        "args": json.dumps(wrapped[1:], ensure_ascii=False),
    }
    return _FIELD.sub(lambda found: values[found[1]], template)
