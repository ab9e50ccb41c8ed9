"""Help in the words of a manual, where typer's has those of Python, such as `<list[str]>`."""

from functools import partial
from typing import Any

from typer.core import TyperArgument

from playhead.cli import plain_values

_WORDS = {"str": "TEXT", "int": "N", "float": "NUMBER", "path": "PATH"}


class Command(plain_values.Command):
    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)
        for each in parameters:
            each.display_type_rich = partial(_value_of, each)
        return parameters

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            each.replace("{", "").replace("}", "") for each in super().collect_usage_pieces(ctx)
        ]


def _value_of(parameter: Any, ctx: Any) -> str:
    shown: str = type(parameter).display_type_rich(parameter, ctx=ctx) or ""
    if isinstance(parameter, TyperArgument) and "|" not in shown:
        return ""
    word = shown.strip("<>").removesuffix(" range")
    return _WORDS.get(word, word)
