"""Writes YAML that `playhead_core.config` reads back as the same value."""

import re

import yaml

from playhead_core.jsonvalue import Json

_LOOKS_TYPED = re.compile(r"-?[0-9][0-9.eE+-]*|true|false|null", re.IGNORECASE)
# Only some readers take these for the end of a line.
_ODD_BREAK = re.compile("[\x85\u2028\u2029]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Json) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    text, style = _HALF_CHARACTER.sub("\ufffd", text), None
    if _LOOKS_TYPED.fullmatch(text) or _ODD_BREAK.search(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def yaml_text(value: Json) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
