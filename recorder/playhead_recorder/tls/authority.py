"""Makes a certificate authority that lives for one run, and that only its agent trusts."""

import ipaddress
import os
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

# Wide enough for an agent that runs under a shifted clock.
_VALID_EITHER_WAY = timedelta(days=30)


class Authority:
    def __init__(self, private_folder: Path) -> None:
        self._folder = private_folder
        # An EC key is made in a quarter of the time of mitmproxy's own RSA one.
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._certificate = _self_signed(self._key)
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate_pem = self._certificate.public_bytes(serialization.Encoding.PEM)

    def context_for(self, host: str) -> ssl.SSLContext:
        """Return a server's TLS context, with a certificate for the host."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            # In order of preference: HTTP/2 takes the slower way, through mitmproxy's parser.
            context.set_alpn_protocols(["http/1.1", "h2"])
            self._load_chain(context, host)
            self._contexts[host] = context
        return self._contexts[host]

    def _load_chain(self, context: ssl.SSLContext, host: str) -> None:
        from mitmproxy.certs import dummy_cert

        name: x509.GeneralName
        try:
            name = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        leaf = dummy_cert(self._key, self._certificate, host, [name])
        load_identity(context, self._key, leaf.to_pem(), self._folder)


def load_identity(
    context: ssl.SSLContext, key: PrivateKeyTypes, chain: bytes, folder: Path | None = None
) -> None:
    """Give a context its private key, and its certificates in PEM."""
    # `ssl` loads keys only from files, so the key goes there under a password never written.
    password = os.urandom(32).hex().encode()
    encrypted = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(password),
    )
    with tempfile.NamedTemporaryFile(buffering=0, dir=folder) as file:
        file.write(encrypted + chain)
        context.load_cert_chain(file.name, password=password)


def _self_signed(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    # Unique, so that the authorities of nested runs are not mistaken for each other.
    title = f"Playhead run {os.urandom(4).hex()}"
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, title)])
    now = datetime.now(UTC)
    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _VALID_EITHER_WAY)
        .not_valid_after(now + _VALID_EITHER_WAY)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
