"""Reads a shell command line far enough to tell which commands it runs. Runs nothing."""

import re
import shlex

_TOKEN = re.compile(
    r"""(?P<skipped>[^\S\n]+|\\\n|\#[^\n]*)
    |(?P<redirection>(?:\d*[<>]|&>)[<>&|]*[ \t]*)
    |(?P<operator>\$\(|[;&|()`\n])
    |(?P<word>(?:\$(?!\()|[^\s;&|()<>`'"\\$]++|\\.|'[^']*+'|"(?:\\.|[^"\\]++)*+")++)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def commands_in(line: str) -> list[list[str]] | None:
    """The words of each, without quotes, redirections or leading assignments. None if in doubt."""
    commands: list[list[str]] = [[]]
    at, is_target = 0, False
    while at < len(line):
        if not (token := _TOKEN.match(line, at)) or token[0].strip() == "<<":
            return None
        at = token.end()
        if token.lastgroup == "operator":
            commands.append([])
        elif token.lastgroup == "word" and not is_target:
            commands[-1] += shlex.split(token[0]) if commands[-1] or _is_name(token[0]) else []
        is_target = token.lastgroup == "redirection"
    return [words for words in commands if words]


def _is_name(word: str) -> bool:
    return not _ASSIGNMENT.match(word)
