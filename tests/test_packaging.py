"""A fresh install must get all that the source imports, in versions that it can work with."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.project import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
EXTRAS = [needs for extra, needs in PROJECT["optional-dependencies"].items() if extra != "dev"]
REQUIRED = [Requirement(each) for needs in (PROJECT["dependencies"], *EXTRAS) for each in needs]


def test_every_dependency_is_bounded_and_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    pins = {
        canonicalize_name(name): version for name, version in (line.split("==") for line in lines)
    }
    assert len(pins) == len(lines), "pip can install nothing if a package is pinned twice"
    for requirement in REQUIRED:
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
        # Its versions are dates, and holding it back would only keep old authorities trusted.
        assert requirement.name == "certifi" or "<" in str(requirement.specifier)


def imported_by(files):
    imported = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.Import):
            imported.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    return imported


def test_everything_that_the_source_imports_is_declared():
    packages = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    imported = imported_by(file for each in packages for file in (ROOT / each).rglob("*.py"))
    declared = {canonicalize_name(requirement.name) for requirement in REQUIRED}
    # pydantic pins its own core exactly.
    declared.add("pydantic-core")
    owners = packages_distributions()
    undeclared = {
        name
        for name in (imported - sys.stdlib_module_names) & owners.keys()
        if not name.startswith("playhead")
        and declared.isdisjoint(map(canonicalize_name, owners[name]))
    }
    assert not undeclared


def test_the_client_has_this_version_and_imports_only_the_standard_library():
    client = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]
    assert (client["version"], client.get("dependencies")) == (PROJECT["version"], None)
    files = [*ROOT.glob("playhead/client/*.py"), *ROOT.glob("playhead/pytest_plugin/*.py")]
    others = imported_by(files) - sys.stdlib_module_names
    assert others == {"playhead", "playhead_core", "pytest"}
