"""Collects the certificate authorities that the user trusts, to verify upstreams against."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from playhead_core.errors import PlayheadError

if TYPE_CHECKING:
    import ssl

# Each of these replaces a client's default authorities.
REPLACING_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")
# This one adds to them.
ADDING_VARIABLE = "NODE_EXTRA_CA_CERTS"
# All that `trusted_certificates` reads.
VARIABLES = (*REPLACING_VARIABLES, ADDING_VARIABLE, "SSL_CERT_DIR")

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def trusted_certificates(environ: Mapping[str, str]) -> bytes:
    """Return in PEM the authorities that any client in this environment would trust."""
    named = {
        Path(path): name
        for name in (*REPLACING_VARIABLES, ADDING_VARIABLE)
        if (path := environ.get(name))
    }
    found = [_read(path, named_by=name) for path, name in named.items()]
    for folder in filter(None, environ.get("SSL_CERT_DIR", "").split(":")):
        found += [_read(path) for path in Path(folder).glob("*.[0-9]")]
    # Only this variable is read by so many clients that setting it speaks for all of them.
    if not environ.get("SSL_CERT_FILE"):
        import ssl

        import certifi

        found += [_read(Path(certifi.where()))]
        found += [_read(Path(ssl.get_default_verify_paths().openssl_cafile))]
    return certificates_in(b"\n".join(found))


def certificates_in(pem: bytes) -> bytes:
    """Return each certificate once, without the keys and comments between them."""
    distinct = dict.fromkeys(_CERTIFICATE.findall(pem.replace(b"\r", b"")))
    return b"".join(certificate + b"\n" for certificate in distinct)


@lru_cache(maxsize=4)
def verifying_context(trusted: bytes) -> "ssl.SSLContext":
    """Return a context that is shared, and so must not be changed."""
    return new_context(trusted)


def new_context(trusted: bytes) -> "ssl.SSLContext":
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    if trusted:
        context.load_verify_locations(cadata=trusted.decode())
    return context


@contextmanager
def without_default_authorities() -> Iterator[None]:
    """Hide the system's authorities, which importing aiohttp would load and never use."""
    before = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        if before is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = before


def _read(path: Path, named_by: str | None = None) -> bytes:
    try:
        if path.is_dir():
            return b"\n".join(_read(each) for each in path.iterdir() if each.is_file())
        return path.read_bytes()
    except OSError as error:
        if named_by:
            raise PlayheadError(f"cannot read {path}, from {named_by}: {error.strerror}") from None
        return b""
