"""Defines the tools that list and draft Robot Framework tests.

Neither imports a test's libraries.
"""

import ast
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from robot.api import TestSuiteBuilder, get_init_model, get_model, get_resource_model
from robot.errors import DataError  # type: ignore[import-untyped]
from robot.libdoc import LibraryDocumentation  # type: ignore[import-untyped]
from robot.running import ResourceFileBuilder, TestSuite  # type: ignore[import-untyped]

from playhead.mcp_server import bounds
from playhead.mcp_server.bounds import Offset, Page
from playhead.mcp_server.scenarios import Drafted
from playhead.mcp_server.workspace import inside
from playhead_core.errors import PlayheadError

RobotPaths = Annotated[
    tuple[str, ...],
    Field(description="Files or folders. The default is the folder that holds all the tests."),
]
Tags = Annotated[
    tuple[str, ...], Field(description="Only tests with one of these tags or tag patterns.")
]

_LIBRARY = "playhead.robot"
# What Robot would read as a variable, an escape, a comment, a separator or the end of a line.
_SYNTAX = re.compile(r"[\\#]|[$@&%](?=\{)|(?<= ) |[^\S ]|[\x00-\x1f]")
_DRAFT = """\
*** Settings ***
Library    {library}

*** Test Cases ***
{name}
    [Documentation]    {intent}
    [Tags]    {tags}
    Fail    Not written yet: replace this line with the steps, and remove the tag draft.
"""


class RobotEntry(BaseModel):
    kind: Literal["test", "resource", "keyword"]
    name: str
    file: str
    line: int | None = None
    doc: str
    tags: list[str] = []
    arguments: str | None = None


class RobotEntries(Page[RobotEntry]):
    problems: list[str] = Field(description="What is wrong in the files.")


def list_robot(
    paths: RobotPaths = (),
    tags: Tags = (),
    library: Annotated[
        bool, Field(description=f"List the keywords of the library {_LIBRARY} instead.")
    ] = False,
    offset: Offset = 0,
) -> RobotEntries:
    """List Robot Framework tests, and then each .resource file with its keywords."""
    if library:
        return RobotEntries.of(_own_keywords(), offset, problems=[])
    files = list(
        dict.fromkeys(file for path in paths or (".",) for file in _files_in(inside(path)))
    )
    problems = [problem for file in files for problem in _problems_in(file)]
    entries: list[RobotEntry] = []
    try:
        if any(file.suffix.lower() == ".robot" for file in files):
            entries += _tests(paths, tags)
        for file in files:
            entries += _resource(file) if file.suffix.lower() == ".resource" else ()
    except DataError as error:
        problems.append(str(error))
    return RobotEntries.of(entries, offset, problems=bounds.few(problems))


def draft_robot_test(
    file: Annotated[str, Field(description="A new file, such as tests/refund.robot.")],
    name: Annotated[str, Field(pattern=r"^\w( ?[\w,.:'()/-])*$", description="In plain words.")],
    intent: Annotated[str, Field(description="What the test is to prove.")],
    tags: tuple[Annotated[str, Field(pattern=r"^\w( ?[\w.:/-])*$")], ...] = (),
) -> Drafted:
    """Write a Robot Framework test that fails until it is filled in. No file is ever replaced."""
    path = inside(file)
    if path.suffix.lower() != ".robot" or path.name.startswith((".", "_")):
        raise PlayheadError(f"Robot would not run {file}: give a name such as tests/refund.robot")
    text = _DRAFT.format(
        library=_LIBRARY,
        name=name,
        intent=_escaped(intent.strip()),
        tags="    ".join(["draft", *tags]),
    )
    advice = "Fill it in, then call run_robot with dry_run. For keywords: list_robot with library."
    return Drafted.write({path: text.encode()}, advice)


def checked_sources(paths: tuple[str, ...]) -> list[str]:
    """Return the paths to give `robot`, after checking that its scan stays in the workspace."""
    try:
        _suite(paths)
    except DataError as error:
        raise PlayheadError(str(error)) from None
    # Robot expands globs itself, and an absolute path cannot be taken for a flag.
    return [glob.escape(str(path.absolute())) for path in _sources(paths)]


def _sources(paths: tuple[str, ...]) -> list[Path]:
    if paths:
        return [path for path in map(inside, paths) if path.suffix.lower() != ".resource"]
    if not (
        folders := [file.parent for file in _files_in(Path()) if file.suffix.lower() == ".robot"]
    ):
        raise PlayheadError("the workspace has no .robot file: draft_robot_test writes one")
    return [Path(os.path.commonpath(folders))]


def _suite(paths: tuple[str, ...]) -> TestSuite:
    sources = [path.absolute() for path in _sources(paths)]
    return TestSuiteBuilder(allow_empty_suite=True).build(*sources)


def _files_in(start: Path) -> Iterator[Path]:
    if not start.exists():
        raise PlayheadError(f"there is nothing at {start}")
    if start.is_file():
        yield start
    for parent, folders, names in start.walk():
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith((".", "_")) or name == "node_modules")
            and not (parent / name / "pyvenv.cfg").exists()
        )
        yield from (
            inside(parent / n) for n in sorted(names) if n.lower().endswith((".robot", ".resource"))
        )


def _problems_in(file: Path) -> Iterator[str]:
    parse = get_init_model if file.stem == "__init__" else get_model
    try:
        model = (get_resource_model if file.suffix.lower() == ".resource" else parse)(file)
    except (DataError, UnicodeError) as error:
        yield f"{file}: {error}"
        return
    for node in ast.walk(model):
        errors = [*getattr(node, "errors", ()), *(t.error for t in getattr(node, "tokens", ()))]
        for problem in dict.fromkeys(filter(None, errors)):
            yield f"{file}, line {getattr(node, 'lineno', 1)}: {problem}"


def _tests(paths: tuple[str, ...], tags: tuple[str, ...]) -> Iterator[RobotEntry]:
    for test in _suite(paths).all_tests:
        if not tags or test.tags.match(tags):
            file = os.path.relpath(test.source or "")
            yield RobotEntry(
                kind="test",
                name=test.name,
                file=file,
                line=test.lineno,
                doc=test.doc,
                tags=list(test.tags),
            )


def _resource(file: Path) -> Iterator[RobotEntry]:
    resource = ResourceFileBuilder().build(file)
    yield RobotEntry(kind="resource", name=file.stem, file=str(file), doc=resource.doc)
    for each in resource.keywords:
        yield RobotEntry(
            kind="keyword",
            name=each.name,
            file=str(file),
            line=each.lineno,
            doc=each.doc,
            arguments=str(each.args),
        )


def _own_keywords() -> list[RobotEntry]:
    return [
        RobotEntry(
            kind="keyword", name=each.name, file=_LIBRARY, doc=each.doc, arguments=str(each.args)
        )
        # By its class, since Libdoc takes a name that ends in .robot for a file.
        for each in LibraryDocumentation(f"{_LIBRARY}.Playhead").keywords
    ]


def _escaped(text: str) -> str:
    return _SYNTAX.sub(
        lambda found: f"\\{found[0]}" if found[0] in "\\#$@&%" else f"\\u{ord(found[0]):04x}", text
    )
