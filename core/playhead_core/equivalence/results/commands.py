"""Reads a shell command far enough to tell which programs print its output. Nothing is run."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, pairwise, takewhile
from os.path import basename

from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json

# The stages between the pipes, each as its words.
type ShellPipeline = list[list[str]]

_COMMAND_KEYS = ("command", "cmd", "commands", "shell_command", "script", "action")
# In a script that calls a shell tool, as Codex's code mode writes them.
_COMMAND_IN_SCRIPT = re.compile(r"""\b(?:cmd|command)"?: *("(?:[^"\\]|\\.)*")""")
_HERE_DOCUMENT = re.compile(r"""<<-? *['"]?(\w++)['"]?(.*)\n(?:.*\n)*?[ \t]*+\1$""", re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
    | (?P<stderr>2>>?\ *[^\s;|)]+ | <\ */dev/null)
    | (?P<pipe>\|&?(?!\|))
    | (?P<word>&?>>? | (?: \$\([^()]*\) | `[^`]*` | '[^']*' | "(?:[^"\\]|\\[\s\S])*" | \\[\s\S]
        | [^\s;&|()>] )+ )
    | (?P<end>&& | \|\| | [;&\n()])""",
    re.VERBOSE,
)
_QUOTING = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"|\\([\s\S])""")
# Words that come before a program's name, and leave its output as it is.
_PREFIX = re.compile(r"\w+=.*|sudo|env|command|time|timeout|nice|\d+[smh]?|do|then|else|\{|!")
_SHELLS = ("sh", "bash", "zsh")
_SILENT = ("cd", "pushd", "export", "set", "source", ".", "mkdir", "true", "done", "fi", "}")
_SEARCHERS = ("grep", "egrep", "fgrep", "rg", "ag", "ack", "fd", "fdfind")
_TAKES_VALUE = re.compile(
    r"-[a-zA-Z]*[efmABC]|-[gtTMjd]"
    r"|--(?:include|exclude|exclude-dir|i?glob|type|type-not|max-\w+|(?:\w+-)?context|regexp)"
)


def command_in(arguments: Json) -> str | None:
    if isinstance(arguments, str):
        found = _COMMAND_IN_SCRIPT.findall(arguments)
        return "\n".join(map(str, jsonvalue.parse_container(f"[{','.join(found)}]") or ())) or None
    for key in _COMMAND_KEYS if isinstance(arguments, dict) else ():
        match arguments.get(key):
            case str() as command:
                return command
            case [*words] if all(isinstance(word, str) for word in words):
                return "\n".join(words) if key == "commands" else shlex.join(words)
            case dict() as nested:
                return command_in(nested)
    return None


def pipelines(command: str) -> list[ShellPipeline]:
    """Split a command into its pipelines, less those that print nothing or only fixed text."""
    found: list[ShellPipeline] = []
    for pipeline in _split(_HERE_DOCUMENT.sub(r"\2", command).replace("\\\n", " ")):
        first, *rest = map(_without_prefixes, pipeline)
        if rest and (not first or first[0] in _SILENT):
            # A group or a loop is piped on, so nothing is known of the lines that come out.
            return [[["(...)"], *rest]]
        if not rest and len(first) == 3 and first[0] in _SHELLS and first[1].endswith("c"):
            found += pipelines(first[2])
        elif rest or not _is_silent(first):
            found.append([first, *rest])
    return found


def as_text(pipeline: ShellPipeline) -> str:
    """Write a pipeline as the rules see it: unquoted, and with `|` only between its stages."""
    return " | ".join(" ".join(stage).replace("|", "¦").replace("\n", " ") for stage in pipeline)


def searched_paths(pipeline: ShellPipeline) -> list[str]:
    """Return the paths that the first program, such as `find` or `grep`, was told to look in."""
    program, *words = pipeline[0]
    if program == "find":
        after_options = dropwhile(("-H", "-L", "-P").__contains__, words)
        return list(takewhile(lambda word: word[:1] not in "-(!", after_options)) or ["."]
    operands = [
        word
        for previous, word in pairwise(["", *words])
        if not word.startswith("-") and not _TAKES_VALUE.fullmatch(previous)
    ]
    has_pattern = program in _SEARCHERS and not {"-e", "--regexp", "-f", "--files"} & {*words}
    return operands[has_pattern:]


def _split(command: str) -> Iterator[ShellPipeline]:
    pipeline: ShellPipeline = [[]]
    for token in _TOKEN.finditer(command + "\n"):
        if token.lastgroup == "word":
            pipeline[-1].append(_QUOTING.sub(_unquoted, token[0]))
        elif token.lastgroup == "pipe":
            pipeline.append([])
        elif token.lastgroup == "end" and pipeline[-1]:
            yield pipeline
            pipeline = [[]]


def _unquoted(found: re.Match[str]) -> str:
    return found[1] or found[3] or (found[2] or "").replace('\\"', '"')


def _without_prefixes(words: list[str]) -> list[str]:
    at = next((at for at, word in enumerate(words) if not _PREFIX.fullmatch(word)), len(words))
    return [*map(basename, words[at : at + 1]), *words[at + 1 :]]


def _is_silent(words: list[str]) -> bool:
    if not words or words[0] in _SILENT:
        return True
    return words[0] in ("echo", "printf") and not re.search("[$`]", "".join(words))
