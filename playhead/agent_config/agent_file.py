"""Parses a coding agent's JSON or Markdown configuration file, and finds each value's line."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from playhead_core import jsonvalue
from playhead_core.errors import LimitError, PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import Json, format_path
from playhead_core.limits import too_deep

# The keys and indexes that lead to a value.
type Steps = tuple[str | int, ...]

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\],\n]|[^\s{}\[\],:"]+')
_FRONT_MATTER = re.compile(r"(---[ \t]*\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_TOP_LEVEL_PAIR = re.compile(r"([A-Za-z_-]+):[ \t]+(\S.*)")
_NOUNS = {str: "text", list: "a list", dict: "an object", bool: "true or false"}


class Problem(NamedTuple):
    line: int | None
    # A name in `playhead.agent_config.lint.rules`.
    rule: str
    message: str


class UnreadableError(PlayheadError):
    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.problem = Problem(line, "syntax", cause)


class AgentFile:
    """Holds a parsed configuration file, and collects the problems that checks report in it.

    Creating one raises `UnreadableError` if the file cannot be parsed.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_markdown = path.suffix.lower() == ".md"
        self.problems: list[Problem] = []
        self._line_of: Callable[[Steps], int] = lambda _: 1
        text = read_settings_text(path)
        # None where there is no front matter, or nothing but white space.
        self.value = (self._front_matter if self.is_markdown else self._json)(text)

    def at(self, steps: Steps) -> Json:
        return jsonvalue.dig(self.value, *steps)

    def line(self, steps: Steps) -> int:
        """Return the line of a value or, if it is missing, of the nearest one around it."""
        return self._line_of(steps)

    def report(self, steps: Steps, rule: str, message: str) -> None:
        self.problems.append(Problem(self.line(steps), rule, message))

    def typed(self, steps: Steps, kind: type, *, required: bool = False) -> Any:
        """Return a value if it has the given type. Otherwise report it, and return None."""
        value = self.at(steps)
        is_blank = value is None or (isinstance(value, str) and not value.strip())
        if required and is_blank and steps and isinstance(steps[-1], str):
            whose = format_path(steps[:-1]) or "the file"
            self.report(steps, "missing-key", f"{whose} needs a value for {steps[-1]}")
        elif isinstance(value, kind):
            return value
        elif required or value is not None:
            self.report(
                steps, "shape", f"{format_path(steps) or 'the file'} must be {_NOUNS[kind]}"
            )
        return None

    def texts(self, steps: Steps, kind: type) -> dict[Any, str]:
        """Return the texts in a list or an object, by index or key, and report any other item."""
        items = self.typed(steps, kind) or ()
        keys = items if kind is dict else range(len(items))
        for key in keys:
            if not isinstance(items[key], str):
                self.report((*steps, key), "shape", f"{format_path((*steps, key))} must be text")
        return {key: items[key] for key in keys if isinstance(items[key], str)}

    def _json(self, text: str) -> Json:
        if not text.strip():
            return None
        try:
            jsonvalue.check_depth(value := json.loads(text))
        except json.JSONDecodeError as error:
            raise UnreadableError(self.path, *_json_error(error)) from None
        except (RecursionError, LimitError):
            raise UnreadableError(self.path, 1, str(too_deep())) from None
        except ValueError:
            raise UnreadableError(self.path, 1, "a number has too many digits") from None
        lines: dict[Steps, int] = {}
        repeated: Steps | None = None
        for steps, line in _json_places(text):
            if steps in lines and steps[: len(repeated or ())] != repeated:
                repeated = steps
                lost = f"{format_path(steps)} is set again, so line {lines[steps]} has no effect"
                self.problems.append(Problem(line, "duplicate-key", lost))
            lines[steps] = line
        self._line_of = lambda steps: next(
            lines[steps[:depth]] for depth in range(len(steps), -1, -1) if steps[:depth] in lines
        )
        return value

    def _front_matter(self, text: str) -> Json:
        from playhead_core.config.document import YamlDocument

        if not (found := _FRONT_MATTER.match(text)):
            if re.match(r"---[ \t]*\n", text):
                raise UnreadableError(self.path, 1, "the front matter has no closing ---")
            return None
        try:
            document = YamlDocument(found[1])
        except PlayheadError as error:
            line, cause = _yaml_error(error)
            try:
                # Claude Code tries again in this way, and the files that it writes rely on it.
                document = YamlDocument("\n".join(map(_quoted, found[1].split("\n"))))
            except PlayheadError as again:
                raise UnreadableError(self.path, *_yaml_error(again)) from None
            self.problems.append(Problem(line, "loose-yaml", cause))
        self._line_of = lambda steps: max([1, *(each.line for each in document.locate(steps))])
        return {} if document.value is None else document.value


def owner(path: Path) -> Path | None:
    """Return the project whose `.claude` folder holds a file. The home folder is no project."""
    for folder in path.absolute().parents:
        if folder.parts[-3:-1] == (".claude", "worktrees"):
            return None
        if folder.name == ".claude":
            return None if is_home(folder.parent) else folder.parent
    return None


def plugin_root(path: Path) -> Path | None:
    path = path.absolute()
    # A marketplace's plug-in needs no manifest, and then only its layout tells where it starts.
    by_layout = None
    for folder in path.parents:
        if folder.name == ".claude":
            return None
        if (marks := folder / ".claude-plugin").is_dir():
            return folder if (marks / "plugin.json").is_file() else by_layout or folder
        if folder.name in ("hooks", "skills", "agents"):
            by_layout = folder.parent
    return path.parents[1] if path.parts[-2:] == ("hooks", "hooks.json") else None


def is_home(folder: Path) -> bool:
    return folder.resolve() == Path.home().resolve()


def _json_places(text: str) -> Iterator[tuple[Steps, int]]:
    """Yield the path and line of each value in valid JSON. A member's line is that of its key."""
    # The last step is None where an object's next key is due.
    steps: list[Any] = []
    line = 1
    for token in _JSON_TOKEN.findall(text):
        if token == "\n":
            line += 1
        elif token in ("}", "]"):
            steps.pop()
        elif token == ",":
            steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
        elif steps and steps[-1] is None:
            steps[-1] = json.loads(token)
            yield tuple(steps), line
        else:
            if not steps or isinstance(steps[-1], int):
                yield tuple(steps), line
            if token in ("{", "["):
                steps.append(None if token == "{" else 0)


def _json_error(error: json.JSONDecodeError) -> tuple[int, str]:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and rest.startswith(("}", "]")):
        return before.count("\n") + 1, "not valid JSON (Illegal trailing comma)"
    cause = "JSON allows no comments" if rest.startswith(("//", "/*", "#")) else error.msg
    return error.lineno, f"not valid JSON ({cause.removesuffix(' at')})"


def _yaml_error(error: PlayheadError) -> tuple[int, str]:
    line, _, cause = str(error).removeprefix("line ").partition(": ")
    return int(line), cause


def _quoted(line: str) -> str:
    """Quote the value in a line of front matter, if the line is not valid YAML without that."""
    from playhead_core.config.document import YamlDocument

    if pair := _TOP_LEVEL_PAIR.fullmatch(line):
        try:
            YamlDocument(line)
        except PlayheadError:
            return f"{pair[1]}: {json.dumps(pair[2].strip(), ensure_ascii=False)}"
    return line
