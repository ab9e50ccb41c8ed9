"""Turns the exception that a tool raised into JSON, and back into one that is handled alike.

Its class is looked up among those that are loaded already, so that the agent's own `except` fits.
If that has none, it is a new subclass of the nearest loaded ancestor, with the same name and text.
"""

import builtins
from abc import ABCMeta
from contextlib import suppress
from typing import Any

from . import values

_BUILT_IN = [each for each in vars(builtins).values() if isinstance(each, type)]
# Built-in exceptions keep these outside their `__dict__`.
_SLOTS = ("filename", "filename2", "name", "path")
_VALIDATION_ERROR = "pydantic_core._pydantic_core:ValidationError"


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {values.text_of(str, error)}".removesuffix(": ")


def encode(error: BaseException) -> dict[str, Any]:
    kinds = [each for each in type(error).__mro__ if issubclass(each, BaseException)]
    slots = {name: it for name in _SLOTS if isinstance(it := getattr(error, name, None), str)}
    found = {
        "classes": [values.name_of(each) for each in kinds],
        "str": values.text_of(str, error),
        "repr": values.text_of(repr, error),
        "args": values.encode(list(error.args)),
        "fields": values.encode(slots | vars(error)),
    }
    anything: Any = error
    if any(each.__name__ == "BaseExceptionGroup" for each in kinds):
        found["group"] = [anything.message, [encode(each) for each in anything.exceptions]]
    elif found["classes"][0] == _VALIDATION_ERROR:
        found["problems"] = [anything.title, values.encode(anything.errors())]
    return found


def decode(data: dict[str, Any]) -> BaseException:
    loaded = filter(None, map(values.loaded_class, data["classes"]))
    kinds = (it for it in loaded if issubclass(it, Exception | SystemExit))
    kind: Any = next((it for it in kinds if not values.defines(it, "__call__")), Exception)
    if "problems" in data and values.name_of(kind) == _VALIDATION_ERROR:
        return _validation_error(kind, *data["problems"])
    args = values.decode(data["args"])
    if "group" in data:
        args = [data["group"][0], [decode(each) for each in data["group"][1]]]
    fields = values.decode(data["fields"])
    if values.name_of(kind) == data["classes"][0]:
        error = _rebuild(kind, args, fields)
        if [values.text_of(show, error) for show in (str, repr)] == [data["str"], data["repr"]]:
            return error
    # Making a subclass runs a metaclass's code, and `__init_subclass__`.
    if not _is_plain_base(kind):
        return _rebuild(kind, args, fields)
    module, _, name = data["classes"][0].partition(":")
    methods = {"__str__": lambda _: data["str"], "__repr__": lambda _: data["repr"]}
    names = {"__module__": module, "__qualname__": name}
    return _rebuild(type(name.rpartition(".")[2], (kind,), methods | names), args, fields)


def _is_plain_base(kind: type) -> bool:
    return type(kind) in (type, ABCMeta) and not values.defines(kind, "__init_subclass__")


def _rebuild(kind: Any, args: list[Any], fields: dict[str, Any]) -> BaseException:
    """Make an exception by its built-in ancestor's constructor, since its own may want anything."""
    built_in = next(each for each in kind.__mro__ if each in _BUILT_IN)
    error: BaseException = built_in.__new__(kind, *args)
    with suppress(TypeError):
        built_in.__init__(error, *args)
    vars(BaseException)["args"].__set__(error, tuple(args))
    for name, value in fields.items():
        if name == "__notes__" or not name.startswith("__"):
            with suppress(AttributeError, TypeError):
                values.fill(error, {name: value})
    return error


def _validation_error(kind: Any, title: str, problems: Any) -> BaseException:
    """Rebuild pydantic's error, which can be neither constructed nor subclassed."""
    lines = values.decode(problems)
    try:
        error: BaseException = kind.from_exception_data(title, lines)
    except (KeyError, TypeError):
        from pydantic_core import PydanticCustomError

        custom = [it | {"type": PydanticCustomError(it["type"], it["msg"])} for it in lines]
        error = kind.from_exception_data(title, custom)
    return error
