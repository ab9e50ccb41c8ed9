"""Tells the engine a client's own TLS settings, so that it reaches the upstream with the same.

They go in a greeting, the line that the start-up files also send. Unlike those files, a block may
begin after a client was made, so it reads what it can from the client's context.
"""

import base64
import json
import os
import ssl
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from playhead.client.authorities import is_waiting_for_bundle
from playhead.client.patching import Original, wrapping

Settings = dict[str, object]

_IDENTITY = "_playhead_identity"
_AUTHORITIES = "_playhead_authorities"


def greeting(settings: Settings) -> bytes:
    """Return the line that begins a connection, or nothing for a client that set nothing."""
    return f"PLAYHEAD-CLIENT {json.dumps({'tls': settings})}\n".encode() if settings else b""


def noting_identities() -> AbstractContextManager[None]:
    """Note the client certificate that each context loads, which `ssl` itself cannot tell."""

    def load(original: Original, context: ssl.SSLContext, *given: Any, **named: Any) -> None:
        original(context, *given, **named)
        vars(context)[_IDENTITY] = _identity(*given, **named)

    return wrapping(ssl.SSLContext, "load_cert_chain", load)


def of_context(context: object, bundle: str) -> Settings:
    """Return a context's settings. `bundle` is the file of the authorities that a run trusts."""
    # truststore's context holds the real one, and adds the system's authorities to it.
    real = getattr(context, "_ctx", context)
    if not isinstance(real, ssl.SSLContext):
        return {}
    settings: Settings = dict(vars(real).get(_IDENTITY, {}))
    if real.verify_mode == ssl.CERT_NONE:
        return settings | {"verifies": False}
    if not real.check_hostname:
        settings["checks_name"] = False
    own, has_others = _authorities(real, bundle)
    if own:
        trusts_defaults = has_others or real is not context or is_waiting_for_bundle(real)
        settings |= {"authorities": own, "trusts_defaults": trusts_defaults}
    return settings


def of_connection(connection: Any, bundle: str) -> Settings:
    """Return the settings of a connection of `http.client`, or of urllib3, which has more."""
    given = vars(connection)
    settings = of_context(given.get("ssl_context") or given.get("_context"), bundle)
    if "cert_reqs" not in given:
        return settings
    # urllib3 may turn a context's check off only to check the name itself.
    settings.pop("checks_name", None)
    if given.get("assert_hostname") is False:
        settings["checks_name"] = False
    if given["cert_reqs"] in (ssl.CERT_NONE, "CERT_NONE", "NONE"):
        settings["verifies"] = False
    elif (file := given.get("ca_certs")) and str(file) != bundle:
        settings |= {"authorities": _read(file), "trusts_defaults": False}
    if given.get("cert_file"):
        settings |= _identity(given["cert_file"], given["key_file"], given.get("key_password"))
    return settings


def _authorities(context: ssl.SSLContext, bundle: str) -> tuple[str, bool]:
    """Return a context's authorities that the bundle lacks, and whether it has others too."""
    # By the class's methods, so that a bundle which is loaded late stays unloaded.
    count = ssl.SSLContext.cert_store_stats(context)["x509"]
    if vars(context).get(_AUTHORITIES, [None])[0] != (count, bundle):
        loaded = [ssl.DER_cert_to_PEM_cert(it) for it in ssl.SSLContext.get_ca_certs(context, True)]
        known = _read(bundle)
        own = [each for each in loaded if each not in known]
        vars(context)[_AUTHORITIES] = (count, bundle), ("".join(own), len(own) < len(loaded))
    found: tuple[str, bool] = vars(context)[_AUTHORITIES][1]
    return found


def _identity(certfile: Any, keyfile: Any = None, password: Any = None) -> Settings:
    key = _read(keyfile or certfile)
    identity: Settings = {"certificate": _read(certfile), "key": key}
    if password and "ENCRYPTED" in key:
        password = password() if callable(password) else password
        identity["password"] = base64.b64encode(os.fsencode(password)).decode()
    return identity


def _read(path: Any) -> str:
    return Path(os.fsdecode(path)).read_text("latin-1")
