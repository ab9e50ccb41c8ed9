"""Builds the environment variables that send an unchanged agent's traffic to the listeners."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv6Address

from playhead_core import jsonvalue
from playhead_core.errors import PlayheadError
from playhead_core.hosts import address
from playhead_core.protocols import providers
from playhead_core.run_info import Via
from playhead_recorder import discovery
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.mcp.config import mock_url
from playhead_recorder.tls import trust

URL_VARIABLE = "PLAYHEAD_URL"
TOOLS_VARIABLE = "PLAYHEAD_TOOLS"
MCP_CONFIG_VARIABLE = "PLAYHEAD_MCP_CONFIG"
# Holds the files that Python and Node run as they start, for clients that ignore proxy variables.
STARTUP_FOLDER = os.path.join(os.path.dirname(__file__), "startup")

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
# These would lead a client around the proxy or past the CA, so they are changed too if set.
_OTHER_PROXY_VARIABLES = ("ALL_PROXY", "all_proxy")
_OTHER_CA_VARIABLES = ("PIP_CERT", "CODEX_CA_CERTIFICATE", "HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE")
# Where programs are looked for if there is no PATH: by Python, and then also by a shell.
_DEFAULT_PATH = f"{os.defpath}:/usr/local/bin:/usr/local/sbin:/usr/sbin:/sbin"
_LISTENER_URL = re.compile(r"http://([^/]*@)?[^/]+/([^/]+)/(https?)/(.+)")


def base_urls_in(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the base-URL variables that are set, each as the whole URL of its upstream."""
    found = {name: environ.get(name, "").strip() for name in providers.BASE_URL_VARIABLES}
    urls = {name: _whole_url(name, value) for name, value in found.items() if value}
    return {name: _strip_outer_run(name, url, environ) for name, url in urls.items()}


def proxy_variables(
    endpoint: ProxyEndpoint, environ: Mapping[str, str], via: Via, base_urls: Mapping[str, str]
) -> dict[str, str]:
    """Return the variables to set on top of `environ`, for the agent to use this endpoint."""
    return routing_variables(endpoint, environ) | _base_url_variables(endpoint, via, base_urls)


def routing_variables(endpoint: ProxyEndpoint, environ: Mapping[str, str]) -> dict[str, str]:
    """Return those of `proxy_variables` that any process needs, whichever APIs it calls."""
    proxies = [*_PROXY_VARIABLES, *(name for name in _OTHER_PROXY_VARIABLES if name in environ)]
    bundles = [*trust.REPLACING_VARIABLES, trust.ADDING_VARIABLE, "GIT_SSL_CAINFO"]
    bundles += [name for name in _OTHER_CA_VARIABLES if name in environ]
    return {
        **dict.fromkeys(proxies, endpoint.proxy_url),
        **dict.fromkeys(bundles, str(endpoint.bundle)),
        # Empty and not unset, or a `.env` file would set them again.
        **dict.fromkeys(("NO_PROXY", "no_proxy"), ""),
        "NODE_USE_ENV_PROXY": "1",
        discovery.RUN_VARIABLE: str(endpoint.folder),
        URL_VARIABLE: endpoint.base_url,
        "PLAYHEAD_CA": str(endpoint.ca_file),
        "PATH": _with_first(str(endpoint.programs), environ.get("PATH", _DEFAULT_PATH)),
        "PYTHONPATH": _with_first(STARTUP_FOLDER, environ.get("PYTHONPATH", "")),
        "NODE_OPTIONS": _with_preload(environ.get("NODE_OPTIONS", "")),
    }


def tool_variables(
    endpoint: ProxyEndpoint, environ: Mapping[str, str], hooks_folder: str | None
) -> dict[str, str]:
    """Return the variables that lead tool hooks to the run. With no folder, they stay off."""
    if hooks_folder is None:
        return {TOOLS_VARIABLE: ""} if environ.get(TOOLS_VARIABLE) else {}
    return {TOOLS_VARIABLE: f"{endpoint.base_url}/tools", "PLAYHEAD_TOOLS_PATH": hooks_folder}


def mock_variable(name: str) -> str:
    return f"PLAYHEAD_MCP_{re.sub('[^A-Z0-9]', '_', name.upper())}_URL"


def publish_mocks(endpoint: ProxyEndpoint, names: Sequence[str]) -> dict[str, str]:
    """Write the config that lists the mocks, and return the variables that lead to them."""
    if not names:
        return {}
    urls = {name: _via_listener(endpoint, mock_url(name)) for name in names}
    servers = {name: {"type": "http", "url": url} for name, url in urls.items()}
    config = endpoint.folder / "mcp.json"
    config.write_bytes(jsonvalue.dump({"mcpServers": servers}))
    variables = {mock_variable(name): url for name, url in urls.items()}
    return variables | {MCP_CONFIG_VARIABLE: str(config)}


def _with_first(folder: str, search_path: str) -> str:
    # An empty entry stands for the working folder, but an empty variable has no entry.
    others = search_path.split(os.pathsep) if search_path else []
    return os.pathsep.join([folder, *(each for each in others if each != folder)])


def _with_preload(node_options: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", os.path.join(STARTUP_FOLDER, "preload.cjs"))
    option = f'--require "{escaped}"'
    return node_options if option in node_options else f"{option} {node_options}".strip()


def _base_url_variables(
    endpoint: ProxyEndpoint, via: Via, base_urls: Mapping[str, str]
) -> dict[str, str]:
    if via == "proxy":
        return dict(base_urls)
    # Defaults are set only on request: one would hide a `.env` file's URL but not its key.
    defaults = providers.BASE_URL_VARIABLES if via == "base-url" else {}
    return {
        name: url if providers.keeps_its_host(name, url) else _via_listener(endpoint, url)
        for name, url in {**defaults, **base_urls}.items()
        if url
    }


def _via_listener(endpoint: ProxyEndpoint, url: str) -> str:
    scheme, _, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    user, at, host = authority.rpartition("@")
    # The client turns a user and password into its Authorization header, as it did before.
    listener = endpoint.base_url.replace("://", f"://{user}{at}", 1)
    return f"{listener}/{scheme.lower()}/{host}{slash}{path}"


def _strip_outer_run(name: str, url: str, environ: Mapping[str, str]) -> str:
    """Turn a base URL that points at an enclosing Playhead run back into the upstream's URL.

    The enclosing run still sees the traffic, through its proxy variables.
    """
    if not (found := _LISTENER_URL.fullmatch(url)):
        return url
    user, token, scheme, rest = found.groups("")
    in_proxy_url = f"//playhead:{token}@"
    is_outer_run = environ.get(URL_VARIABLE, "").endswith(f"/{token}") or any(
        in_proxy_url in environ.get(each, "") for each in _PROXY_VARIABLES
    )
    if not is_outer_run:
        return url
    from playhead_recorder.upstream.outer_proxy import proxy_for

    upstream = f"{scheme}://{user}{rest}"
    with suppress(ConnectionError):
        if in_proxy_url in str(proxy_for(address(upstream), environ)):
            return upstream
    raise PlayheadError(
        f"{name} leads to another Playhead run, and the proxy variables lead around that run. "
        f"Keep its HTTP_PROXY, HTTPS_PROXY and NO_PROXY, or set {name} to the real upstream"
    )


def _ollama_url(value: str) -> str:
    """Complete an `OLLAMA_HOST` value, in which scheme, host and port are each optional."""
    scheme, _, rest = value.strip("'\"").rpartition("://")
    authority, slash, path = rest.partition("/")
    with suppress(ValueError):
        authority = f"[{IPv6Address(authority)}]"
    if authority[:1] in ("", ":"):
        authority = f"127.0.0.1{authority}"
    if not (scheme or re.search(r":[^\]@]+$", authority)):
        authority = f"{authority.removesuffix(':')}:11434"
    return f"{scheme or 'http'}://{authority}{slash}{path}"


def _whole_url(name: str, value: str) -> str:
    if name == "OLLAMA_HOST":
        value = _ollama_url(value)
    target = address(value)
    if target.scheme not in ("http", "https") or not target.host:
        raise PlayheadError(f"{name} is not an http:// or https:// URL")
    return value
