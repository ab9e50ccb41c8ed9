"""Rewords typer's help and usage errors, so that they name no Python types."""

from functools import partial
from typing import Any

from typer import TyperException
from typer.core import TyperArgument

from playhead.cli import plain_values

_WORDS = {"str": "TEXT", "int": "N", "float": "NUMBER", "path": "PATH"}


class HelpCommand(plain_values.Command):
    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)
        for each in parameters:
            each.display_type_rich = partial(_value_of, each)
        return parameters

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not any(each.name == "command" for each in self.params):
            return super().parse_args(ctx, args)
        after_dashes = len(args) - args.index("--") - 1 if "--" in args else None
        try:
            rest = super().parse_args(ctx, args)
        except TyperException as error:
            is_unknown = error.message.startswith("No such option")
            if is_unknown and after_dashes is None and not getattr(error, "possibilities", None):
                ctx.fail(f"{error.message}. If it belongs to the command, put -- before that.")
            raise
        # Otherwise the command's first word is taken for the cassette, and its second is run.
        if after_dashes and after_dashes > len(ctx.params["command"]):
            ctx.fail("Give the cassette's name before --.")
        return rest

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
