"""Finds the git commit and branch of the working folder.

It reads git's own files: every test starts a run, and a container may have no `git`.
"""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from playhead.project.root import repository_of

# What CI services set, since they check out a commit and no branch. A pull request's comes first.
_BRANCH_VARIABLES = (
    *("GITHUB_HEAD_REF", "GITHUB_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH"),
    *("BUILDKITE_BRANCH", "CIRCLE_BRANCH", "BITBUCKET_BRANCH", "CHANGE_BRANCH", "BRANCH_NAME"),
    *("GIT_BRANCH", "SYSTEM_PULLREQUEST_SOURCEBRANCH", "BUILD_SOURCEBRANCH"),
)
_COMMIT_VARIABLES = (
    *("GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "BITBUCKET_COMMIT"),
    *("GIT_COMMIT", "BUILD_SOURCEVERSION"),
)
_HASH = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
_BRANCHES = "refs/heads/"


class Revision(NamedTuple):
    commit: str | None = None
    branch: str | None = None


def current_revision() -> Revision:
    commit = ref = None
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if top := repository_of(Path()):
            commit, ref = _head(top)
    commits = [commit] if commit or ref else map(os.environ.get, _COMMIT_VARIABLES)
    refs = [ref] if ref else map(os.environ.get, _BRANCH_VARIABLES)
    names = (each.removeprefix(_BRANCHES).removeprefix("origin/") for each in refs if each)
    return Revision(
        next((each for each in commits if each and _HASH.fullmatch(each)), None),
        # What is left of a ref is a tag, or a pull request's merge.
        next((each for each in names if each.isprintable() and not each.startswith("refs/")), None),
    )


def _head(top: Path) -> tuple[str | None, str | None]:
    """Return the commit that HEAD names, and its ref unless it is detached."""
    own = top / ".git"
    # A worktree or a submodule has a file that names the folder.
    if own.is_file():
        own = top / _text(own).removeprefix("gitdir: ")
    common = own / _text(own / "commondir") if (own / "commondir").is_file() else own
    if (common / "reftable").is_dir():
        command = ["git", "rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]
        commit, ref = (
            subprocess.run(command, capture_output=True, check=True).stdout.decode().split()
        )
        return commit, None if ref == "HEAD" else ref
    if (ref := (head := _text(own / "HEAD")).removeprefix("ref: ")) == head:
        return head, None
    if (common / ref).is_file():
        return _text(common / ref), ref
    packed = _text(common / "packed-refs") if (common / "packed-refs").is_file() else ""
    found = re.search(rf"^(\w+) {re.escape(ref)}$", packed, re.MULTILINE)
    return found[1] if found else None, ref


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace").strip()
