"""Decides whether each HTTP request is recorded, passed on unrecorded, or answered locally."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum

from playhead_core import profiles
from playhead_core.channels import Channel
from playhead_core.exchange import Exchange, Request, body_bytes, header
from playhead_core.hosts import Address, HostPattern, address, any_matches, patterns
from playhead_core.protocols import mcp, providers
from playhead_core.run_info import Setup
from playhead_recorder.cloud_logins import CloudUse, Login, login_in, user_agent
from playhead_recorder.mcp.config import ServerNames
from playhead_recorder.mcp.oauth import McpLogins


class Bypass(Enum):
    """Says how a request that is not recorded gets its answer."""

    PASSED = "passed on"
    DROPPED = "answered locally"
    DECLINED = "login declined"
    LOGGED_IN = "answered with a dummy token"
    NOT_FOUND = "answered as not found"


_TELEMETRY = patterns(
    "api.openai.com/v1/traces",
    "api.anthropic.com/api/event_logging",
    "*api.smith.langchain.com/runs",
    "*api.smith.langchain.com/info",
    "*cloud.langfuse.com/api/public/ingestion",
    "logfire-*.pydantic.dev",
    "*.ingest*.sentry.io",
    "*i.posthog.com",
    "app.posthog.com/batch",
    "api.segment.io",
    "*intake*.datadoghq.*",
    "statsig.anthropic.com",
    "telemetry.crewai.com",
    "ab.chatgpt.com",
    "play.googleapis.com/log",
    "huggingface.co/api/telemetry",
)
_OTLP_PATH = re.compile(r"/v1/(?:traces|metrics|logs)$")
_OTLP_CLIENT = re.compile(r"otel|otlp|opentelemetry", re.IGNORECASE)
_TOKENIZERS = patterns(
    "openaipublic.blob.core.windows.net",
    "huggingface.co/*/resolve",
    "huggingface.co/api/resolve-cache",
    "*.hf.co",
)
# Known by the client and not the host, so that a private mirror counts too.
_PACKAGE_MANAGER = re.compile(r"(?:pip|uv|poetry|pdm|npm|pnpm|yarn|cargo|conda|mamba)[/ ]", re.I)
_PACKAGE_PATH = re.compile(r"/-/[^/]+\.tgz$|\.whl(?:\.metadata)?$")
_MODEL_SDK = re.compile(
    r"(?:Async)?(?:Azure)?(?:OpenAI|Anthropic|Groq)\w*/|google-genai-sdk|ollama-"
)
_MCP_METHOD = re.compile(r"initialize$|server/discover$|(?:tools|prompts|resources)/")
_MCP_STREAM_PATH = re.compile(r"/sse/?$|/mcp\b")
_MCP_HEADERS = frozenset({"mcp-session-id", "mcp-protocol-version", "mcp-method"})


class Router:
    """Gives each request a channel, on which it is recorded or replayed, or a `Bypass`.

    The user's and the profile's host rules decide first, then cloud logins, then what the request
    looks like. On loopback, all else is passed on, unless its port also has a model API.
    """

    def __init__(
        self, setup: Setup, *, replaying: bool, passed_if_local: Iterable[str] = ()
    ) -> None:
        # A cassette supplies `passed_if_local`, so those patterns apply only on loopback.
        self.replaying = replaying
        # How many requests to each host bypassed the cassette.
        self.bypassed: Counter[tuple[Bypass, str]] = Counter()
        self._drop = patterns(*setup.drop)
        launch = profiles.profile(setup.agent).launch
        self._profile_drop = patterns(*launch.drop, *(launch.drop_in_replay if replaying else ()))
        self._telemetry = _TELEMETRY + patterns(*launch.drop_in_replay)
        self._downloads = _TOKENIZERS + patterns(*launch.downloads)
        self._capture = patterns(*setup.capture)
        self._passed = patterns(*setup.passed)
        self._passed_locally = self._passed + patterns(*passed_if_local)
        base_urls = [*map(address, setup.base_urls.values())]
        self._model_apis = [
            HostPattern(url.host, str(url.port), url.path.rstrip("/") or None) for url in base_urls
        ]
        # The loopback ports that have a model API.
        self._model_ports = {url.port for url in base_urls if url.is_loopback}
        # The other requests to those ports in a cassette, until this run's first model call there.
        self._beside_model: set[tuple[str, str]] = set()
        self._mcp_endpoints = {_mcp_endpoint(address(url)) for url in setup.mcp_urls.values()}
        self.mocks = frozenset(setup.mocks)
        self._names = ServerNames(setup)
        self._mocked_hosts = {
            address(url).host for name, url in setup.mcp_urls.items() if name in self.mocks
        }
        self._logins = McpLogins(self._mcp_endpoints)
        # Whether an MCP server may be reached, and so its login too.
        self.mcp_may_go_live = not replaying
        # Whether no call at all may go live.
        self.is_offline = replaying
        # The clouds whose logins a replay passes on, for the calls that go live.
        self.live_clouds: set[str] = set()
        self.cloud_use = CloudUse()
        self._recorded_logins: set[tuple[str, bytes]] = set()

    def expect_logins(self, recorded: Iterable[Request]) -> None:
        """Note the cloud logins in a cassette, so that an identical request gets the recording."""
        self._recorded_logins = {
            (each.url, body_bytes(each.body))
            for each in recorded
            if login_in(each, address(each.url))
        }

    def expect_models(self, recorded: Sequence[Exchange]) -> None:
        """Note a cassette's model APIs on loopback, so that nothing is passed on to them."""
        local = [(it, at) for it in recorded if (at := address(it.request.url)).is_loopback]
        ports = {target.port for each, target in local if each.traits.is_model}
        self._model_ports |= ports
        self._beside_model = {
            (each.request.method, target.path) for each, target in local if target.port in ports
        }

    def is_local_model(self, target: Address) -> bool:
        return target.is_loopback and target.port in self._model_ports

    def is_local_app(self, target: Address) -> bool:
        return target.is_loopback and target.port not in self._model_ports

    def may_yet_be_recorded(self, request: Request) -> bool:
        """Tell whether a request is passed on only since no model call has gone to its port."""
        target = address(request.url)
        return self.is_local_app(target) and not (
            self._by_rule(request, target)
            or self._logins.recognise(request, target)
            or _is_download(request, target, self._downloads)
        )

    def route(self, request: Request) -> Channel | Bypass:
        target = address(request.url)
        login = login_in(request, target)
        route = self._by_rule(request, target) or (
            self._route_login(request, target, login) if login else self._route(request, target)
        )
        self.cloud_use.note(request, target, login, is_passed=route is Bypass.PASSED)
        if isinstance(route, Bypass):
            self.bypassed[route, target.authority] += 1
        return route

    def passes_unopened(self, target: Address) -> bool:
        """Tell whether a tunnel's whole host is passed on, so that its TLS is not intercepted."""
        if target.host in self._mocked_hosts or any(
            pattern.matches_host(target) for pattern in self._drop
        ):
            return False
        return any(not each.path and each.matches_host(target) for each in self._passes(target))

    def _passes(self, target: Address) -> list[HostPattern]:
        return self._passed_locally if target.is_loopback else self._passed

    def is_bypassed(self, request: Request) -> bool:
        """Tell whether a host rule or a cloud login keeps a request from being recorded."""
        target = address(request.url)
        return bool(self._by_rule(request, target) or login_in(request, target))

    def _by_rule(self, request: Request, target: Address) -> Bypass | None:
        if self._is_mocked(request):
            return None
        if any_matches(self._drop, target):
            return Bypass.DROPPED
        if any_matches(self._passes(target), target):
            return Bypass.PASSED
        if any_matches(self._capture, target):
            return None
        if any_matches(self._profile_drop, target):
            return Bypass.NOT_FOUND
        if _is_telemetry(request, target, self._telemetry):
            return Bypass.DROPPED if self.replaying else Bypass.PASSED
        return None

    def _route_login(self, request: Request, target: Address, login: Login) -> Channel | Bypass:
        if not self.replaying:
            return "http" if any_matches(self._capture, target) else Bypass.PASSED
        if login.cloud in self.live_clouds:
            return Bypass.PASSED
        is_recorded = (request.url, body_bytes(request.body)) in self._recorded_logins
        return "http" if is_recorded else Bypass.LOGGED_IN

    def _route(self, request: Request, target: Address) -> Channel | Bypass:
        captured = any_matches(self._capture, target)
        if not captured and self._logins.recognise(request, target):
            return Bypass.PASSED if self.mcp_may_go_live else Bypass.DECLINED
        if self._is_mcp(request, target):
            return "mcp"
        if self._is_model_api(request, target):
            if target.is_loopback:
                self._model_ports.add(target.port)
                self._beside_model.clear()
            return "model"
        # A model API may have moved to another port since it was recorded.
        is_app = (
            self.is_local_app(target) and (request.method, target.path) not in self._beside_model
        )
        is_app = is_app and not _is_completion(request)
        if not captured and (is_app or _is_download(request, target, self._downloads)):
            return Bypass.PASSED
        return "http"

    def _is_mocked(self, request: Request) -> bool:
        return bool(self.mocks) and self._names.of(request) in self.mocks

    def _is_mcp(self, request: Request, target: Address) -> bool:
        endpoint = _mcp_endpoint(target)
        if endpoint in self._mcp_endpoints or self._is_mocked(request):
            return True
        if mcp.messages_in(request.body):
            # Other protocols speak JSON-RPC too.
            is_mcp = bool(_MCP_METHOD.match(mcp.method_of(request) or ""))
        elif request.method == "POST" or "/.well-known/" in target.path:
            return False
        else:
            # Before its first message, HTTP+SSE can be recognised only by a customary path.
            is_mcp = wants_event_stream(request) and bool(_MCP_STREAM_PATH.search(target.path))
        if is_mcp or any(name in _MCP_HEADERS for name, _ in request.headers):
            self._mcp_endpoints.add(endpoint)
        return endpoint in self._mcp_endpoints

    def _is_model_api(self, request: Request, target: Address) -> bool:
        return bool(
            any_matches(self._model_apis, target)
            or _MODEL_SDK.match(user_agent(request))
            or header(request.headers, "anthropic-version")
            or providers.provider_at(target)
            or _is_in_a_dialect(request)
        )


def wants_event_stream(request: Request) -> bool:
    return request.method == "GET" and "text/event-stream" in (
        header(request.headers, "accept") or ""
    )


def _is_in_a_dialect(request: Request) -> bool:
    # Imported late, so that the agent's start does not wait for it.
    from playhead_core.protocols.dialects import recognise

    return recognise(request) is not None


def _is_completion(request: Request) -> bool:
    from playhead_core.protocols.dialects import is_completion

    return is_completion(request)


def _mcp_endpoint(target: Address) -> tuple[str, str]:
    return target.origin, target.path


def _is_telemetry(request: Request, target: Address, known: list[HostPattern]) -> bool:
    if any_matches(known, target) or header(request.headers, "x-sentry-auth"):
        return True
    return bool(_OTLP_PATH.search(target.path)) and (
        bool(_OTLP_CLIENT.search(user_agent(request)))
        or header(request.headers, "content-type") == "application/x-protobuf"
        or (isinstance(request.body, dict) and any(key[:8] == "resource" for key in request.body))
    )


def _is_download(request: Request, target: Address, known: list[HostPattern]) -> bool:
    by_package_manager = bool(_PACKAGE_MANAGER.match(user_agent(request)))
    if request.method not in ("GET", "HEAD"):
        return by_package_manager and "/-/npm/v1/security/" in target.path
    return (
        by_package_manager
        or "vnd.npm.install" in (header(request.headers, "accept") or "")
        or bool(_PACKAGE_PATH.search(target.path))
        or any_matches(known, target)
    )
