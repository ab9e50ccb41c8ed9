"""Finds the git commit and branch of the working folder, from git or else from CI's variables."""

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
        if repository_of(Path()):
            commit, ref = _head()
    commits = [commit] if commit else map(os.environ.get, _COMMIT_VARIABLES)
    refs = [ref] if ref else map(os.environ.get, _BRANCH_VARIABLES)
    names = (each.removeprefix(_BRANCHES).removeprefix("origin/") for each in refs if each)
    return Revision(
        next((each for each in commits if each and _HASH.fullmatch(each)), None),
        # What is left of a ref is a tag, or a pull request's merge.
        next((each for each in names if each.isprintable() and not each.startswith("refs/")), None),
    )


def _head() -> tuple[str, str | None]:
    """Return the commit that HEAD names, and its ref unless it is detached."""
    command = ["git", "rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]
    done = subprocess.run(command, capture_output=True, check=True, timeout=5)
    commit, ref = done.stdout.decode().split()
    return commit, None if ref == "HEAD" else ref
