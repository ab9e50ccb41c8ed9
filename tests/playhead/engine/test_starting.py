"""What a run leaves until its agent has started, and that the agent cannot tell."""

import ssl
from contextlib import closing

import typer

from playhead.cli import application, plain_values
from playhead_recorder.endpoint import ListenOptions, ProxyEndpoint
from tests.support.project import finish

TELLS_WHAT_IS_LOADED = """
import sys
from playhead.__main__ import main

def tell(event, arguments):
    if event == "os.posix_spawn" and arguments[1] == ["true"]:
        print(*sys.modules, flush=True)

sys.addaudithook(tell)
main()
"""


def test_a_replay_starts_its_agent_before_it_loads_what_is_slow(project, upstream):
    project.record(project.agent("ask('hello')"), env=upstream.env)
    (project / "playhead.toml").write_text("via = 'proxy'\nvolatile = ['x+']\nin-turn = true")
    replay = ["replay", "run", "--via", "proxy", "--tag", "a=b", "--allow-unplayed", "--", "true"]
    process = project.start("-c", TELLS_WHAT_IS_LOADED, *replay, program="python")
    loaded = set(finish(process).stdout.split())
    slow = {"aiohttp", "asyncio", "mitmproxy", "pydantic", "playhead_core.equivalence"}
    assert "playhead.engine.replay" in loaded
    assert not loaded & slow


def test_the_list_of_commands_loads_no_library_but_typer(project):
    process = project.start("-X", "importtime", "-m", "playhead", "--help", program="python")
    loaded = {line.split()[-1].partition(".")[0] for line in finish(process).stderr.splitlines()}
    assert not loaded & {"msgspec", "pydantic", "rich", "duckdb", "yaml", "asyncio"}


def test_the_bundle_holds_the_runs_authority_and_the_default_ones():
    with closing(ProxyEndpoint({}, ListenOptions())) as endpoint:
        context = ssl.create_default_context(cafile=endpoint.bundle)
        assert context.cert_store_stats()["x509_ca"] > 50
        assert endpoint.bundle.read_bytes().startswith(endpoint.authority.certificate_pem)


VALUES = [
    None,
    True,
    False,
    "",
    "text",
    "proxy",
    "PROXY",
    "json",
    "3",
    "-1",
    "0",
    0,
    "70000",
    ".",
    [],
    ["a", "b"],
    ("a",),
]


def test_every_option_takes_and_refuses_each_value_as_typer_would():
    def outcome(coercion, value, parameter, context):
        try:
            return repr(coercion.coerce(value, param=parameter, ctx=context))
        except Exception as error:
            return f"raised {error!r}"

    commands = typer.main.get_command(application()).commands.values()
    for command in (each for each in commands if isinstance(each, plain_values.Command)):
        context = typer.Context(command)
        for parameter in command.get_params(context):
            ours, typers = (
                parameter.get_runtime_param(),
                type(parameter).get_runtime_param(parameter),
            )
            for value in VALUES:
                given = (value, parameter, context)
                assert outcome(ours, *given) == outcome(typers, *given), given
