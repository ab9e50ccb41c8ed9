"""Applies a client's own TLS settings to the connections that Playhead makes in its place."""

import ssl

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from playhead_recorder.tls import trust
from playhead_recorder.tls.authority import load_identity


class TlsSettings(msgspec.Struct, frozen=True):
    """Holds what a client set in its code. The defaults are those of a client that set nothing."""

    verifies: bool = True
    checks_name: bool = True
    # The name that the certificate must have, if it is not the host's.
    server_name: str | None = None
    # Whether the environment's authorities count, besides those in `authorities`.
    trusts_defaults: bool = True
    # These three are PEM. A client's certificate and key may come as `pkcs12` instead.
    authorities: str = ""
    certificate: str = ""
    key: str = ""
    pkcs12: bytes = b""
    password: bytes = b""

    def __repr__(self) -> str:
        return "TlsSettings(...)"

    def context(self, defaults: bytes) -> ssl.SSLContext:
        """Return a client's context. Raises `ValueError` or `OSError` if a setting is unusable."""
        if self == TlsSettings():
            return trust.verifying_context(defaults)
        own = trust.certificates_in(self.authorities.encode())
        context = trust.new_context((defaults if self.trusts_defaults else b"") + own)
        context.check_hostname = self.verifies and self.checks_name
        context.verify_mode = ssl.CERT_REQUIRED if self.verifies else ssl.CERT_NONE
        try:
            self._load_identity(context)
        except (TypeError, UnsupportedAlgorithm) as error:
            raise ValueError(f"the client's key cannot be used: {error}") from None
        return context

    def _load_identity(self, context: ssl.SSLContext) -> None:
        if self.pkcs12:
            from cryptography.hazmat.primitives.serialization import pkcs12

            key, leaf, others = pkcs12.load_key_and_certificates(self.pkcs12, self.password or None)
            if key and leaf:
                chain = [each.public_bytes(serialization.Encoding.PEM) for each in (leaf, *others)]
                load_identity(context, key, b"".join(chain))
        elif self.certificate:
            password = self.password if "ENCRYPTED" in self.key else None
            if password == b"":
                raise ValueError("the password of the client's key is not known")
            key = serialization.load_pem_private_key(self.key.encode(), password)
            load_identity(context, key, trust.certificates_in(self.certificate.encode()))
