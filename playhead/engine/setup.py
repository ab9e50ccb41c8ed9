"""Builds a run's set-up, which goes into its cassette's header, and chooses its dummy keys."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from playhead.engine import env_file
from playhead.engine.launch import (
    Launch,
    check_shell_is_known,
    choose_profile,
    launch,
    login_variable,
)
from playhead.engine.overrides import Overrides
from playhead.engine.servers import find_servers, mock_names
from playhead.project.revision import current_revision
from playhead.project.settings import Settings
from playhead_core.cassette import Cassette
from playhead_core.diagnostics import ChangeSetting
from playhead_core.errors import compile_pattern
from playhead_core.exchange import OWN_TOOLS
from playhead_core.hosts import address
from playhead_core.protocols import providers
from playhead_core.run_info import Mode, RunHeader, Setup, Surroundings
from playhead_core.secrets import DUMMY_KEY
from playhead_core.secrets.known import describes_shape
from playhead_recorder.environment import base_urls_in
from playhead_recorder.mcp.config import mock_url

_NO_OVERRIDES = Overrides()
_KEYS_FOR_SCRIPT = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")


class Prepared(NamedTuple):
    setup: Setup
    launch: Launch


def prepare(
    settings: Settings,
    command: Sequence[str],
    recorded: Cassette | None = None,
    overrides: Overrides = _NO_OVERRIDES,
) -> Prepared:
    """Build a run's set-up and its agent's command. A replay adds to its recording's set-up."""
    earlier = recorded.header.setup if recorded else Setup()
    agent = choose_profile(settings.agent, command, earlier.agent)
    # The mock of the agent's own tools is no server for it to connect to.
    served = [mock.name for mock in overrides.mocks if mock.name != OWN_TOOLS]
    mocks = mock_names(served, earlier.mocks)
    servers = find_servers(settings, agent, command, recorded, mocks)
    stdio = earlier.stdio | servers.intercepted
    keys = providers.RECORDED_KEY_VARIABLES
    given = [*earlier.keys, *keys_for_script(overrides)]
    setup = Setup(
        via=settings.via or earlier.via,
        agent=agent,
        base_urls=base_urls_in(earlier.base_urls) | base_urls_in(os.environ),
        keys=[name for name in keys if os.environ.get(name) or name in given],
        env_file=env_file.read(command),
        stdio={name: words for name, words in stdio.items() if name not in servers.added},
        mcp_urls={name: mock_url(name) for name in mocks} | earlier.mcp_urls | servers.urls,
        personal_servers=servers.personal,
        mocks=mocks,
        capture=_union(earlier.capture, settings.capture),
        passed=settings.pass_,
        drop=_union(earlier.drop, settings.drop),
        match_headers=_union(earlier.match_headers, settings.match_header),
        secrets=_union(earlier.secrets, filter(describes_shape, settings.secret)),
        strict_placeholders=earlier.strict_placeholders or not (recorded and recorded.exchanges),
        tools=settings.tools or earlier.tools or len(served) < len(overrides.mocks),
    )
    if setup.tools:
        check_shell_is_known(agent)
        setup.run_tools = _union(earlier.run_tools, settings.run_tool)
        setup.record_tools = _union(earlier.record_tools, settings.record_tool)
    _add_cloud_settings(setup, earlier)
    if not settings.exact:
        setup.ignore = _union(earlier.ignore, settings.ignore)
        setup.volatile = _union(earlier.volatile, settings.volatile)
        setup.volatile_results = _union(earlier.volatile_results, settings.volatile_result)
        setup.in_turn = settings.in_turn or earlier.in_turn
        setup.noise = earlier.noise | settings.noise_rules
        # Only this run's: a cassette does not pass it on.
        setup.allow_drift = settings.allow_drift and recorded is not None
    _check_rules(setup)
    return Prepared(setup, launch(agent, command, servers.added, os.environ, recorded))


def _surroundings() -> Surroundings:
    working = os.getcwd()
    as_typed = os.environ.get("PWD", "")
    is_same = os.path.isabs(as_typed) and os.path.realpath(as_typed) == working
    return Surroundings(
        working=_path_forms(as_typed if is_same else working)[::-1],
        home=_path_forms(os.path.expanduser("~")),
        temp=_path_forms(tempfile.gettempdir()),
    )


def relocated_commands(commands: dict[str, list[str]], then: Surroundings) -> dict[str, list[str]]:
    """Return a recording's commands, with this run's folders in place of its own."""
    if not commands:
        return {}
    from playhead_core.equivalence.folders import Folders
    from playhead_core.equivalence.rebinding import Rebinder

    moved = Rebinder(Folders(then, _surroundings()).expected)
    return {name: [moved.rebind_text(word) for word in words] for name, words in commands.items()}


def new_header(mode: Mode, command: list[str], tags: dict[str, str], setup: Setup) -> RunHeader:
    header = RunHeader(mode, datetime.now().astimezone(), command, tags, _surroundings(), setup)
    header.git_commit, header.git_branch = current_revision()
    return header


def dummy_keys(recorded: Cassette, agent: str | None, *, may_go_live: bool) -> dict[str, str]:
    """Return dummy API keys for a replay, since SDKs refuse to start without a key.

    An offline replay also hides the real keys that the recording used.
    """
    had = recorded.header.setup.keys
    keys = [name for name in providers.KEY_VARIABLES if name in had]
    wanted = keys + [name for name in providers.CLOUD_KEY_VARIABLES if name in had]
    if not may_go_live:
        login = login_variable(agent, recorded)
        wanted += [login] if login else _keys_from_files(recorded)
    missing = [name for name in wanted if not os.environ.get(name)]
    return dict.fromkeys(missing if may_go_live else keys + missing, DUMMY_KEY)


def keys_for_script(overrides: Overrides) -> dict[str, str]:
    """Return a dummy key for each common provider that has none, if a script answers."""
    keyless = [each for each in providers.PROVIDERS if not any(map(os.environ.get, each.keys))]
    wanted = [name for each in keyless for name in each.keys if name in _KEYS_FOR_SCRIPT]
    return dict.fromkeys(wanted if overrides.script else (), DUMMY_KEY)


def _add_cloud_settings(setup: Setup, earlier: Setup) -> None:
    """Set the user's cloud settings, and the recording's where no variable or `.env` has them."""
    lost = {
        name: value
        for name, value in providers.cloud_settings_in(earlier.cloud_settings).items()
        if not os.environ.get(name) and name not in setup.env_file.cloud_settings
    }
    setup.cloud_settings = lost | providers.cloud_settings_in(os.environ)
    if endpoint := lost.get(providers.AWS_ENDPOINT_VARIABLE):
        setup.base_urls.setdefault("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", endpoint)


def _keys_from_files(recorded: Cassette) -> list[str]:
    """Name the keys that the recorded agent found by itself, judging by the hosts it called."""
    urls = {exchange.request.url for exchange in recorded.exchanges if exchange.traits.is_model}
    reached = filter(None, (providers.provider_at(address(url)) for url in urls))
    had = set(recorded.header.setup.keys)
    return [name for each in reached if had.isdisjoint(each.keys) for name in each.keys[:1]]


def loosening_settings(setup: Setup) -> list[ChangeSetting | str]:
    """Return the settings and the rules of noise that let more match than the defaults do."""
    values: dict[str, Any] = {
        "ignore": setup.ignore,
        "volatile": setup.volatile,
        "volatile_result": setup.volatile_results,
        "drop": setup.drop,
        "in_turn": setup.in_turn,
        "allow_drift": setup.allow_drift,
    }
    noise = [
        f"noise.{name}"
        for name, rule in setup.noise.items()
        if not rule.get("off") and rule.get("kind") != "error"
    ]
    return [*(ChangeSetting(name, value) for name, value in values.items() if value), *noise]


def _check_rules(setup: Setup) -> None:
    """Raise if a rule of matching is invalid, before a recording stores it for its replays."""
    if setup.ignore:
        from playhead_core.equivalence.pruning import jsonpath_finder

        for query in setup.ignore:
            jsonpath_finder(query)
    if setup.noise:
        from playhead_core.equivalence.results.noise import users_rules

        users_rules(setup.noise)
    for pattern in setup.volatile:
        compile_pattern(pattern)


def _union(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _path_forms(folder: str) -> tuple[str, ...]:
    return tuple(_union([os.path.normpath(folder), str(Path(folder).resolve())]))
