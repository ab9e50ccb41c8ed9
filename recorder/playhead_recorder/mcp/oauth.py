"""Recognises an MCP client's OAuth login, so that it is kept out of the cassette."""

import re
from urllib.parse import parse_qsl

from playhead_core.exchange import Request, header
from playhead_core.hosts import Address, address

_PROTECTED_RESOURCE = "/.well-known/oauth-protected-resource"
_CUSTOMARY_MCP_ADDRESS = re.compile(r"\bmcp\b|/sse/?$")
# Microsoft's older token endpoints, where every client names a `resource`.
_BEFORE_MCP = re.compile(r"/adfs/|^login\.(?:microsoftonline\.\w+|windows\.net)/[^/]+/oauth2/token")


def form_of(request: Request) -> dict[str, str]:
    """Return the fields of a posted form, or an empty dict for any other request."""
    body, kind = request.body, header(request.headers, "content-type") or "urlencoded"
    if request.method != "POST" or "urlencoded" not in kind or not isinstance(body, bytes):
        return {}
    return dict(parse_qsl(body.decode(errors="replace")))


def grant_of(request: Request) -> dict[str, str]:
    """Return the fields of an OAuth token request, or an empty dict for any other request."""
    may_be_one = isinstance(request.body, bytes) and b"grant_type=" in request.body[:16384]
    return form if may_be_one and "grant_type" in (form := form_of(request)) else {}


class McpLogins:
    def __init__(self, mcp_endpoints: set[tuple[str, str]]) -> None:
        # Each server's origin and path. The router adds to the set during the run.
        self._mcp_endpoints = mcp_endpoints
        self._protected_origins: set[str] = set()
        self._under_way = False

    def recognise(self, request: Request, target: Address) -> bool:
        """Tell whether a request is part of a login to an MCP server, and not other OAuth."""
        if "/.well-known/oauth-" in target.path:
            if _PROTECTED_RESOURCE in target.path:
                self._protected_origins.add(target.origin)
            self._under_way = True
            return True
        if form := grant_of(request):
            grant = form.get("grant_type")
            # MCP has a client name the server that it wants a token for.
            resource = address(form.get("resource", ""))
            if grant == "authorization_code" and self._under_way:
                return True
            if resource.scheme not in ("http", "https"):
                return False
            # A stored token is refreshed before anything has shown the server to speak MCP.
            is_users = grant in ("authorization_code", "refresh_token")
            return self._is_mcp_server(resource) or (
                is_users and not _BEFORE_MCP.search(target.host + target.path)
            )
        return self._under_way and (
            "/.well-known/openid-configuration" in target.path
            or "response_type=code" in target.query
            or (isinstance(request.body, dict) and "redirect_uris" in request.body)
        )

    def _is_mcp_server(self, resource: Address) -> bool:
        if paths := [path for origin, path in self._mcp_endpoints if origin == resource.origin]:
            return any(f"{path}/".startswith(resource.path.rstrip("/") + "/") for path in paths)
        return resource.origin in self._protected_origins or bool(
            _CUSTOMARY_MCP_ADDRESS.search(resource.host + resource.path)
        )
