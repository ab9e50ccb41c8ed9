"""What an agent is given for one case: folders, variables, a command line and its stdin."""

import os
import re
import shutil
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from dotenv import dotenv_values

from playhead.suites.case import Case
from playhead_core import profiles, providers
from playhead_core.errors import PlayheadError
from playhead_recorder import trust

# What programs need to be found and to start, and what Playhead needs to reach an upstream.
_ALWAYS_PASSED = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "SHELL", "LD_LIBRARY_PATH"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_*", "PYTHONPATH", "NODE_PATH", "JAVA_HOME"),
    *("*_PROXY", "*_proxy", "SSL_CERT_DIR", *trust.REPLACING_VARIABLES, trust.ADDING_VARIABLE),
)
_PASSED_TO_RECORD = (
    *providers.KEY_VARIABLES,
    *providers.BASE_URL_VARIABLES,
    "CLAUDE_CODE_OAUTH_TOKEN",
)
_PLACEHOLDER = re.compile(r"\{(prompt|model|project|workspace)\}")


def users_variables(project: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """With those of the project's `.env` beneath them."""
    try:
        from_file = dotenv_values(project / ".env", encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise PlayheadError(f"cannot read {project / '.env'}: {error}") from None
    return {name: value for name, value in from_file.items() if value} | dict(environ)


def command_of(case: Case, workspace: Path) -> list[str]:
    agent, task = case.agent, case.task
    if not agent.command:
        own = profiles.profile(agent.profile).task
        more = [word.replace("{name}", name) for name in task.mocks for word in own.allow_server]
        more += [_expanded(word, case, workspace) for word in agent.args]
        return own.command_for(task.prompt or "", case.model, more)
    words = [_expanded(word, case, workspace) for word in agent.command]
    # The agent runs elsewhere, so its program, and the script that this runs, are looked for.
    script = next((at for at, word in enumerate(agent.command) if "." in word or "/" in word), 0)
    for at in {0, script}:
        if (at or "/" in words[0]) and words[at] == agent.command[at]:
            words[at] = _located(words[at], case)
    return words


class Workspace:
    def __init__(self, case: Case, root: Path) -> None:
        """`root` is an empty folder."""
        self.folder, self.home, self.temp = root / "workspace", root / "home", root / "tmp"
        self.stdin, self.stdout, self.stderr = root / "stdin", root / "stdout", root / "stderr"
        self._case = case
        for folder in (self.folder, self.home, self.temp):
            folder.mkdir()
        task = case.task
        for name, content in case.agent.files.items():
            _place(content, self.folder / name)
        for assets in task.assets:
            _place(assets, self.folder)
        lines = [] if task.prompt is None or case.agent.takes("prompt", task) else [task.prompt]
        self.stdin.write_text("".join(f"{line}\n" for line in lines + task.follow_ups), "utf-8")

    def contents(self) -> frozenset[Path]:
        return frozenset(each.relative_to(self.folder) for each in self.folder.rglob("*"))

    def variables(self, users: Mapping[str, str], *, recording: bool) -> dict[str, str]:
        case, task = self._case, self._case.task
        wants_model = recording and not task.script
        allowed = [*_ALWAYS_PASSED, *task.pass_env, *(_PASSED_TO_RECORD if wants_model else ())]
        passed = {
            name: value
            for name, value in users.items()
            if any(fnmatchcase(name, pattern) for pattern in allowed)
        }
        own = {"HOME": self.home, "TMPDIR": self.temp}
        given = {
            name: _expanded(value, case, self.folder)
            for name, value in (task.env | case.agent.env).items()
        }
        return {name: str(path) for name, path in own.items()} | passed | given


def _expanded(text: str, case: Case, workspace: Path) -> str:
    """In one pass, so that a prompt which holds a placeholder stays as it is."""
    values = {
        "prompt": case.task.prompt or "",
        "model": case.model or "",
        "project": os.path.normpath(case.task.project),
        "workspace": str(workspace),
    }
    return _PLACEHOLDER.sub(lambda found: values[found[1]], text)


def _located(word: str, case: Case) -> str:
    task = case.task
    if any(os.path.isfile(assets / word) for assets in task.assets):
        return word
    places = (folder / word for folder in (task.folder, task.project))
    return next((os.path.normpath(each) for each in places if os.path.isfile(each)), word)


def _place(content: str | Path, target: Path) -> None:
    if isinstance(content, str):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content, "utf-8")
        return
    try:
        # What a link leads to is copied, so that nothing in the project can be written through it.
        shutil.copytree(content, target, dirs_exist_ok=True)
    except shutil.Error as error:
        source, _, cause = error.args[0][0]
        raise PlayheadError(f"cannot copy {source}: {cause}") from None
    # A checkout may be read-only, and the agent's own copy is not.
    for each in (target, *target.rglob("*")):
        each.chmod(each.stat().st_mode | 0o200)
