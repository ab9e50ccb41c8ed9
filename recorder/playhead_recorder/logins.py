"""Knows an MCP client's OAuth login, which has no place in a cassette."""

from urllib.parse import parse_qs

from playhead_core.exchange import Request
from playhead_core.hosts import Address


class Logins:
    def __init__(self) -> None:
        self._under_way = False

    def recognise(self, request: Request, target: Address) -> bool:
        """Other OAuth traffic, such as a cloud SDK's, is needed in replay and is not meant here."""
        if "/.well-known/oauth-" in target.path:
            self._under_way = True
            return True
        body = request.body
        if isinstance(body, bytes) and b"grant_type=" in body[:4096]:
            form = parse_qs(body.decode(errors="replace"))
            # MCP has a client name the server that it wants a token for.
            is_code = form.get("grant_type") == ["authorization_code"]
            return "resource" in form or (self._under_way and is_code)
        return self._under_way and (
            "/.well-known/openid-configuration" in target.path
            or "response_type=code" in target.query
            or (isinstance(body, dict) and "redirect_uris" in body)
        )
