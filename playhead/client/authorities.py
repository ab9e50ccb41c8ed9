"""Puts off loading a run's bundle of certificate authorities until a connection needs it.

httpx loads the bundle for a client and again for each proxy variable, at tens of milliseconds each
time. Yet a redirected request uses no TLS in this process, so most contexts are never used.
"""

import ssl
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from playhead.client.patching import Original, wrapping

# The methods of a context that read its authorities.
_READERS = ("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats")


def loading_bundle_late(bundle: str, own_authority: str) -> AbstractContextManager[None]:
    def load(
        original: Original,
        context: ssl.SSLContext,
        cafile: Any = None,
        capath: Any = None,
        cadata: Any = None,
    ) -> None:
        if cafile != bundle or capath or cadata or is_waiting_for_bundle(context):
            original(context, cafile, capath, cadata)
            return
        # C code that reads the context without its methods can still reach the listeners.
        original(context, cadata=own_authority)
        _before_first_use(context, partial(original, context, bundle))

    return wrapping(ssl.SSLContext, "load_verify_locations", load)


def is_waiting_for_bundle(context: ssl.SSLContext) -> bool:
    return bool(vars(context).keys() & _READERS)


def _before_first_use(context: ssl.SSLContext, load: Callable[[], None]) -> None:
    """Hide a context's readers behind attributes that load, and then remove themselves."""
    loading, hidden = threading.Lock(), [*_READERS]

    def read(name: str, *arguments: Any, **options: Any) -> Any:
        with loading:
            if hidden:
                load()
            while hidden:
                vars(context).pop(hidden.pop(), None)
        return getattr(type(context), name)(context, *arguments, **options)

    vars(context).update({name: partial(read, name) for name in _READERS})
