"""Reaches upstreams through the proxy that the user had set before the run."""

import asyncio
import base64
import ipaddress
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress

from yarl import URL

from playhead_core.hosts import Address

type Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def proxy_for(target: Address, environ: Mapping[str, str]) -> URL | None:
    """Return the user's proxy for a target, if any. Raises `ConnectionError` if it is unusable."""

    def setting(name: str) -> str:
        return environ.get(name) or environ.get(name.upper()) or ""

    secure = target.scheme in ("https", "wss")
    proxy = setting("https_proxy" if secure else "http_proxy") or setting("all_proxy")
    exceptions = setting("no_proxy").replace(",", " ").lower().split()
    if not proxy or any(_covers(entry, target) for entry in exceptions):
        return None
    with suppress(ValueError):
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise ConnectionError("the outer proxy is not an http:// or https:// URL")


async def open_tunnel(
    target: Address, environ: Mapping[str, str], tls: Callable[[], ssl.SSLContext]
) -> Streams:
    """Open a TCP connection to the target, through the user's proxy if there is one."""
    if not (proxy := proxy_for(target, environ)):
        return await asyncio.open_connection(target.host, target.port)
    secure = tls() if proxy.scheme == "https" else None
    reader, writer = await asyncio.open_connection(proxy.host, proxy.port, ssl=secure)
    authority = target._replace(scheme="http" if target.port != 80 else "https").authority
    lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
    if proxy.user is not None:
        credentials = base64.b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {credentials}")
    writer.write("\r\n".join([*lines, "", ""]).encode())
    with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        if (await reader.readuntil(b"\r\n\r\n")).split()[1:2] == [b"200"]:
            return reader, writer
    writer.close()
    raise ConnectionError("the outer proxy refused the tunnel")


def _covers(entry: str, target: Address) -> bool:
    """Tell whether a NO_PROXY entry (a domain, an address, a range or `*`) covers the target."""
    with suppress(ValueError):
        return ipaddress.ip_address(target.host) in ipaddress.ip_network(entry.strip("[]"), False)
    domain = entry.removeprefix("*").removeprefix(".").removesuffix(f":{target.port}")
    return entry == "*" or target.host == domain or target.host.endswith(f".{domain}")
