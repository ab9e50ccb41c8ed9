"""The arguments and options that the commands which run an agent share."""

import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from playhead_core.errors import PlayheadError


class Via(StrEnum):
    AUTO = "auto"
    BASE_URL = "base-url"
    PROXY = "proxy"


_HOSTS = "HOST[:PORT][/PATH]"
_Repeated = list[str] | None

CassetteName = Annotated[
    str, typer.Argument(metavar="CASSETTE", help="A file, or NAME for cassettes/NAME.cassette.")
]
Command = Annotated[list[str], typer.Argument(metavar="-- COMMAND", help="The agent.")]
ViaOption = Annotated[
    Via | None,
    typer.Option(help="base-url sets every base-URL variable, and proxy touches none."),
]
Agent = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A coding agent's profile, if not the command's; or none."),
]
Mcp = Annotated[
    _Repeated,
    typer.Option(metavar="'NAME=COMMAND ARGS'", help="A stdio MCP server to give a coding agent."),
]
Stdio = Annotated[
    _Repeated,
    typer.Option(metavar="'NAME=COMMAND ARGS'", help="A stdio MCP server to intercept, unedited."),
]
McpConfig = Annotated[
    str | None, typer.Option(metavar="FILE", help="Where servers are declared, if not .mcp.json.")
]
Mock = Annotated[
    _Repeated, typer.Option(metavar="PATH", help="A mock, to answer for the server of its name.")
]
Script = Annotated[
    str | None, typer.Option(metavar="FILE", help="A script, to answer in place of the model.")
]
Faults = Annotated[
    str | None, typer.Option(metavar="FILE", help="Faults to inject into tools and the model.")
]
Capture = Annotated[
    _Repeated, typer.Option(metavar=_HOSTS, help="Record this too, even on loopback.")
]
Pass = Annotated[
    _Repeated, typer.Option("--pass", metavar=_HOSTS, help="Pass this on, unrecorded.")
]
Drop = Annotated[_Repeated, typer.Option(metavar=_HOSTS, help="Answer this locally, unrecorded.")]
MatchHeader = Annotated[
    _Repeated, typer.Option(metavar="NAME", help="A request header that changes the answer.")
]
Ignore = Annotated[
    _Repeated,
    typer.Option(metavar="JSONPATH", help="A place in bodies that may differ, or ?PARAMETER."),
]
Volatile = Annotated[_Repeated, typer.Option(metavar="REGEX", help="Text that may differ.")]
VolatileResult = Annotated[
    _Repeated,
    typer.Option(metavar="TOOL", help="A tool of the agent's own whose result may differ."),
]
InTurn = Annotated[
    bool | None,
    typer.Option("--in-turn", help="Where several recordings fit, serve them in their order."),
]
Secret = Annotated[_Repeated, typer.Option(metavar="REGEX", help="Scrub this as a secret too.")]
Tag = Annotated[_Repeated, typer.Option(metavar="KEY=VALUE", help="Label the run, for SQL.")]
SummaryFile = Annotated[
    Path | None,
    typer.Option("--summary", metavar="FILE", help="Write both exit codes and the counts as JSON."),
]
Out = Annotated[
    str | None, typer.Option(metavar="CASSETTE", help="Keep this run here, and not as @last.")
]
AllowUnplayed = Annotated[
    bool | None,
    typer.Option("--allow-unplayed", help="Pass even if recorded calls go unasked."),
]
Pace = Annotated[
    float | None, typer.Option(min=0, help="1 keeps the recorded timing; 0 answers at once.")
]
Isolate = Annotated[
    bool | None, typer.Option("--isolate", help="Run with no network at all (Linux).")
]


def _hard_to_guess(token: str | None) -> str | None:
    if token is not None and not re.fullmatch(r"[A-Za-z0-9_-]{16,}", token):
        raise PlayheadError("--token takes 16 or more letters, digits, hyphens and underscores")
    return token


Token = Annotated[
    str | None,
    typer.Option(
        envvar="PLAYHEAD_TOKEN", callback=_hard_to_guess, help="Your own, for URLs that last."
    ),
]

# By the names of their settings.
SHARED = {
    "tag": Tag,
    "via": ViaOption,
    "agent": Agent,
    "mcp": Mcp,
    "stdio": Stdio,
    "mcp_config": McpConfig,
    "mock": Mock,
    "script": Script,
    "faults": Faults,
    "capture": Capture,
    "pass_": Pass,
    "drop": Drop,
    "match_header": MatchHeader,
    "ignore": Ignore,
    "volatile": Volatile,
    "volatile_result": VolatileResult,
    "in_turn": InTurn,
    "secret": Secret,
}


def with_shared[Function: Callable[..., None]](command: Function) -> Function:
    """Show typer the shared options in place of the command's `**shared`."""
    signature = inspect.signature(command)
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in SHARED.items()
    ]
    *own, _ = signature.parameters.values()
    vars(command)["__signature__"] = signature.replace(parameters=[*own, *shared])
    return command


def parse_tags(tags: list[str] | None) -> dict[str, str]:
    for tag in tags or ():
        if not tag.partition("=")[0] or "=" not in tag:
            raise PlayheadError(f"--tag takes KEY=VALUE, not {tag!r}")
    return dict(tag.split("=", 1) for tag in tags or ())
