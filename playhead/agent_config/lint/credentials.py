"""Credentials that are written out in a file which is likely to be committed."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

from playhead.agent_config.agent_file import AgentFile, Steps
from playhead.agent_config.lint.project import LintedProject
from playhead_core.jsonvalue import format_path
from playhead_core.secrets import Secrets, rules, urls

_STAND_IN = re.compile(r"\$|[<{]|your|xxxx|example|replace|placeholder|changeme|^op://", re.I)


def check_credential(
    file: AgentFile, steps: Steps, name: str, value: str, project: LintedProject
) -> None:
    """`name` is what the value stands under. The value is never shown."""
    found = [
        value[edit.start : edit.stop] for edit in Secrets(patterns=project.patterns).find(value)
    ]
    named = [each for each, is_sure in urls.credentials_of(value) if is_sure]
    if rules.is_secret_under(name, value) and "://" not in value:
        named.append(re.sub(r"^(?:Bearer|Basic|Token) ", "", value, flags=re.I))
    found += [each for each in named if _looks_real(each)]
    if any(not _STAND_IN.search(each) for each in found) and not _is_private(file.path):
        message = f"{format_path(steps)} holds a credential: take it from a variable, and revoke it"
        file.report(steps, "secret", message)


def _looks_real(value: str) -> bool:
    is_words = re.search(r"\s|^[a-z]+(?:[-_,][a-z]+)+$", value)
    return rules.is_distinctive(value) and rules.looks_random(value) and not is_words


def _is_private(path: Path) -> bool:
    if path.name == "settings.local.json":
        return True
    with suppress(OSError):
        command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "-q", "--", path.name]
        return subprocess.run(command, cwd=path.parent, capture_output=True).returncode == 0
    return False
