"""Applies `client_patches.py` to the modules that this Python imports under a Playhead run.

A run puts this folder first on PYTHONPATH, so this file runs in any Python that the agent starts.
It therefore keeps to syntax that Python 2 can read, imports nothing that Python has not loaded
already, and ends by giving way to the user's own `sitecustomize`.
"""

import os
import sys

_FOLDER = os.path.dirname(__file__)
# Read now: a cassette that is opened in this process later changes them for its own purposes.
_ENVIRON = dict(os.environ)
# The function in `client_patches.py` for each module.
_PATCHES = {
    "ssl": "patch_ssl",
    "aiohttp.connector": "patch_aiohttp_connector",
    "aiohttp.client_reqrep": "patch_aiohttp_response",
    "httpcore": "patch_httpcore",
    "httpcore2": "patch_httpcore",
    "http.client": "patch_http_client",
    "urllib3.connection": "patch_urllib3",
    "requests.sessions": "patch_requests",
    "dotenv.main": "patch_dotenv",
}
_patches = {"__name__": "playhead_client_patches", "ENVIRON": _ENVIRON, "FOLDER": _FOLDER}


def _patch(module):
    if "patch_ssl" not in _patches:
        from importlib.machinery import SourceFileLoader

        name, path = _patches["__name__"], os.path.join(_FOLDER, "client_patches.py")
        exec(SourceFileLoader(name, path).get_code(name), _patches)
    _patches[_PATCHES[module.__name__]](module)


class _PatchingFinder:
    """Finds the modules in `_PATCHES` by the other finders, and patches them as they load."""

    def find_spec(self, name, path, target=None):
        if name not in _PATCHES:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, found), None)
        if spec and spec.loader:
            spec.loader = _PatchingLoader(spec.loader)
        return spec


class _PatchingLoader:
    """Acts as another loader, and patches the module that it has run."""

    def __init__(self, loader):
        self._loader = loader

    def __getattr__(self, name):
        return getattr(self._loader, name)

    def exec_module(self, module):
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch(module)


def _load_tool_hooks(folder):
    """Load `playhead.client.tools` by its path, since this Python may not have it installed."""
    from importlib.util import module_from_spec, spec_from_file_location

    path = os.path.join(folder, "__init__.py")
    if os.path.isabs(path) and os.path.isfile(path):
        spec = spec_from_file_location("_playhead_tools", path)
        hooks = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(hooks)
        hooks.start()


_IS_IN_RUN = _ENVIRON.get("HTTPS_PROXY", "").startswith("http://playhead:")
if _IS_IN_RUN and sys.version_info >= (3, 6):
    sys.meta_path.insert(0, _PatchingFinder())
    # A `.pth` file runs before this one, and may have imported some.
    for _name in _PATCHES.keys() & sys.modules.keys():
        _patch(sys.modules[_name])

if _ENVIRON.get("PLAYHEAD_TOOLS") and sys.version_info >= (3, 10):
    _load_tool_hooks(_ENVIRON.get("PLAYHEAD_TOOLS_PATH", ""))

sys.path[:] = [each for each in sys.path if each != _FOLDER]
# Python 2 would empty this module as soon as nothing referred to it.
_this_module = sys.modules.pop(__name__)
# If the user has none, this raises the ImportError that Python expects and ignores.
__import__("sitecustomize")
