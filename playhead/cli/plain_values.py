"""Keeps typer from importing pydantic, a tenth of a second, to check a text or an absent option.

A value that needs no check is taken as it is. Any other, and so every mistake, is left to typer.
"""

from enum import EnumType
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

type _Parameter = TyperArgument | TyperOption


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _sparing(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _sparing(super().get_params(ctx))


def _sparing(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        parameter.get_runtime_param = _Coercion
    return parameters


class _Coercion:
    def coerce(self, value: Any, param: _Parameter, ctx: typer.Context) -> Any:
        declared = param.type_descriptor
        kind = None if declared.parameter_info.parser else declared.validation_annotation
        if value is None:
            return () if param.multiple or param.nargs == -1 else None
        if kind in (str, bool) and type(value) is kind:
            return value
        if kind == list[str] and isinstance(value, list | tuple):
            return list(value)
        if isinstance(kind, EnumType) and isinstance(value, str) and value in kind:
            return kind(value)
        return type(param).get_runtime_param(param).coerce(value, param, ctx)
