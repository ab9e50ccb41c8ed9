"""Checks an AWS Signature Version 4, which any change to the host, path or body would break."""

import hmac
import re
from hashlib import sha256
from urllib.parse import quote

from aiohttp import web

_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=[^/]+/(?P<scope>[^,]+), ?"
    r"SignedHeaders=(?P<names>[^,]+), ?Signature=(?P<signature>\w+)"
)


def is_signed(request: web.BaseRequest, body: bytes, secret: str) -> bool:
    """For requests with no query, as Bedrock's are."""
    if not (claim := _AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))):
        return False
    names = claim["names"].split(";")
    headers = "".join(f"{name}:{request.headers.get(name, '')}\n" for name in names)
    path = quote(request.rel_url.raw_path)
    canonical = [request.method, path, "", headers, claim["names"], sha256(body).hexdigest()]
    digest = sha256("\n".join(canonical).encode()).hexdigest()
    text = ["AWS4-HMAC-SHA256", request.headers.get("X-Amz-Date", ""), claim["scope"], digest]
    key = f"AWS4{secret}".encode()
    for part in (*claim["scope"].split("/"), "\n".join(text)):
        key = hmac.digest(key, part.encode(), sha256)
    return "host" in names and key.hex() == claim["signature"]
