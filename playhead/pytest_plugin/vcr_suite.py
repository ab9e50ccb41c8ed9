"""Takes the place of pytest-recording, when the ini option `playhead_vcr` is set.

Its fixtures have that plug-in's names. They override its own if it is installed, so VCR never
starts, and a project's own override these in turn.
"""

import ipaddress
import os
import re
import socket
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import pytest

from playhead.pytest_plugin import names, vcr_names

if TYPE_CHECKING:
    from playhead.pytest_plugin.vcr_cassette import VcrCassette

_MODES = ("once", "new_episodes", "none", "all", "rewrite")
_SWITCH: dict[str, Any] = {"action": "store_true"}
_FLAGS: dict[str, dict[str, Any]] = {
    "--record-mode": {"choices": _MODES, "help": "when to record the tests with the vcr mark"},
    "--disable-recording": {**_SWITCH, "help": "run those tests live, with no cassette"},
    "--block-network": {**_SWITCH, "help": "stop connections in tests that have no cassette"},
    "--allowed-hosts": {"help": "patterns, joined by commas, of hosts that are not stopped"},
    "--allow-private-ips": {**_SWITCH, "help": "do not stop connections to private addresses"},
}
_MARKS = (
    "vcr(*files, **options): replay the cassette that was imported from VCR's.",
    "block_network(allowed_hosts=None, allow_private_ips=False): stop the test's connections.",
    "allowed_hosts: has no effect, as in pytest-recording.",
)


class _Hooks:
    @pytest.hookspec
    def pytest_recording_configure(self, config: pytest.Config, vcr: Any) -> None:
        """Let a `conftest.py` set VCR's options."""


def add_flags(parser: pytest.Parser) -> None:
    """Add pytest-recording's flags, unless it or a `conftest.py` has."""
    taken = vars(parser.parse_known_args([]))
    for flag, about in _FLAGS.items():
        if flag[2:].replace("-", "_") not in taken:
            parser.getgroup("playhead").addoption(flag, **about)


def pytest_configure(config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin("vcr"):
        raise pytest.UsageError(
            "playhead_vcr takes the place of pytest-recording, and pytest-vcr would answer "
            "first: uninstall that, or give -p no:vcr"
        )
    for mark in _MARKS:
        config.addinivalue_line("markers", mark)
    hook = getattr(config.hook, "pytest_recording_configure", None)
    if not (hook and hook.has_spec()):
        config.pluginmanager.add_hookspecs(_Hooks)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """Note which tests share a cassette. This report holds even those that are not selected."""
    report = yield
    for each in report.result or ():
        if isinstance(each, pytest.Item) and each.get_closest_marker("default_cassette"):
            vcr_names.users_of_name(each).add(each.nodeid)
    return report


@pytest.fixture(scope="session")
def record_mode(pytestconfig: pytest.Config) -> str:
    return pytestconfig.getoption("record_mode", None) or "none"


@pytest.fixture(scope="session")
def disable_recording(pytestconfig: pytest.Config) -> bool:
    return bool(pytestconfig.getoption("disable_recording", False))


@pytest.fixture
def vcr_config() -> dict[str, Any]:
    return {}


@pytest.fixture
def vcr_markers(request: pytest.FixtureRequest) -> list[pytest.Mark]:
    return list(request.node.iter_markers("vcr"))


@pytest.fixture(scope="module")
def vcr_cassette_dir(request: pytest.FixtureRequest) -> str:
    return vcr_names.default_folder(request.path)


@pytest.fixture
def default_cassette_name(request: pytest.FixtureRequest) -> str:
    return vcr_names.default_name(request.node)


@pytest.fixture
def vcr(request: pytest.FixtureRequest) -> "VcrCassette | None":
    """The test's cassette in the shape of VCR's, or None for a test without the mark."""
    if not names.is_vcr_test(request.node):
        return None
    from playhead.pytest_plugin.vcr_cassette import VcrCassette

    return VcrCassette(request.getfixturevalue(names.RUN_FIXTURE))


@pytest.fixture
def allowed_hosts(request: pytest.FixtureRequest) -> list[str] | None:
    hosts = _blocking_option(request, "allowed_hosts")
    return hosts.split(",") if isinstance(hosts, str) else hosts or None


@pytest.fixture
def allow_private_ips(request: pytest.FixtureRequest) -> bool:
    return bool(_blocking_option(request, "allow_private_ips"))


def _blocking_option(request: pytest.FixtureRequest, name: str) -> Any:
    mark = request.node.get_closest_marker("block_network")
    of_mark: Mapping[str, Any] = mark.kwargs if mark else {}
    given = of_mark.get(name) or request.config.getoption(name, None)
    return given or request.getfixturevalue("vcr_config").get(name)


@pytest.fixture(autouse=True)
def block_network(request: pytest.FixtureRequest) -> Iterator[None]:
    """Stop a test's connections if that is asked for. A cassette's run has rules of its own."""
    is_asked = request.node.get_closest_marker("block_network") or request.config.getoption(
        "block_network", False
    )
    if not is_asked or names.has_cassette(request.node):
        yield
        return
    from playhead.client.block import is_any_open
    from playhead.client.patching import Original, wrapping

    patterns = request.getfixturevalue("allowed_hosts") or ()
    allows_private = request.getfixturevalue("allow_private_ips")

    def connect(original: Original, connection: socket.socket, peer: Any) -> Any:
        host = os.fsdecode(peer[0] if isinstance(peer, tuple) else peer)
        is_named = any(re.match(each, host) for each in patterns)
        if not (is_named or (allows_private and _is_private(host)) or is_any_open()):
            raise RuntimeError(f"Network is disabled, so {host} cannot be reached")
        return original(connection, peer)

    with ExitStack() as patches:
        for name in ("connect", "connect_ex"):
            patches.enter_context(wrapping(socket.socket, name, connect))
        yield


def _is_private(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_private
    return host == "localhost"
