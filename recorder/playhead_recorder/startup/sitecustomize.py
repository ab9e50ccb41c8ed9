"""Sends aiohttp's requests to the Playhead run that started this Python.

aiohttp ignores proxy variables by default. A run puts this folder first on PYTHONPATH, so this
file runs in any Python that the agent starts. It therefore keeps to old syntax, imports nothing
that Python has not loaded already, and ends by giving way to the user's own `sitecustomize`.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

# Read now: a cassette that is opened in this process later changes both for its own purposes.
_PROXY = os.environ.get("HTTPS_PROXY", "")
_AUTHORITIES = os.environ.get("SSL_CERT_FILE")


def _proxy_aiohttp(module: "Any") -> None:
    """Make the run the proxy of each request that has none.

    `trust_env` would do that too, but would also send the passwords in `~/.netrc`.
    """
    import base64
    import ssl
    import weakref

    from yarl import URL

    proxy, connect = URL(_PROXY), module.TCPConnector.connect
    credentials = base64.b64encode(f"{proxy.user}:{proxy.password}".encode()).decode()
    trusting: weakref.WeakSet[ssl.SSLContext] = weakref.WeakSet()

    def connect_by_proxy(connector: "Any", req: "Any", *rest: "Any", **options: "Any") -> "Any":
        req.proxy = req.proxy or proxy
        is_for_run = req.proxy.origin() == proxy.origin()
        if is_for_run and not req.is_ssl():
            # Some versions send this only with a connection's first request.
            req.headers.setdefault("Proxy-Authorization", f"Basic {credentials}")
        elif is_for_run and _AUTHORITIES:
            for context in (req.ssl, connector._ssl):
                if isinstance(context, ssl.SSLContext) and context not in trusting:
                    context.load_verify_locations(_AUTHORITIES)
                    trusting.add(context)
        return connect(connector, req, *rest, **options)

    module.TCPConnector.connect = connect_by_proxy


# What to do to each module, once the agent has imported it.
_PATCHES = {"aiohttp.connector": _proxy_aiohttp}


class _PatchingFinder:
    """Finds the modules in `_PATCHES` by the other finders, and patches them as they load."""

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name not in _PATCHES:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, found), None)
        if spec:
            spec.loader = _PatchingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _PatchingLoader:
    """Acts as another loader, and patches the module that it has run."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _PATCHES[module.__name__](module)


if _PROXY.startswith("http://playhead:"):
    sys.meta_path.insert(0, _PatchingFinder())
    # A `.pth` file runs before this one, and may have imported some.
    for _name in _PATCHES.keys() & sys.modules.keys():
        _PATCHES[_name](sys.modules[_name])

sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
del sys.modules[__name__]
# If the user has none, this raises the ImportError that Python expects and ignores.
__import__("sitecustomize")
