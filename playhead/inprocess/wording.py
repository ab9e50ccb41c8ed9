"""A run's messages name flags and commands. These are their equivalents in Python."""

import re
from collections.abc import Callable, Iterable

from playhead.inprocess.modes import Default
from playhead_core.words import printable


def for_python(messages: Iterable[str]) -> str:
    text = "\n".join("playhead: " + printable(each).replace("\n", "\n  ") for each in messages)
    for flag, equivalent in rewordings():
        text = re.sub(flag, equivalent, text)
    return text


def rewordings() -> tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...]:
    """A test holds these patterns to the sentences in the engine's source."""
    return (
        (r"\n *If it varies by itself: playhead doctor .*", ""),
        (r": playhead record .* -- COMMAND\.\.\.", f" with {Default.spelling.format('all')}"),
        (r"(?<=with )--record-misses", Default.spelling.format("new_episodes")),
        (
            r"(?<=use )--(allow-unplayed|allow-drift|in-turn)",
            lambda found: f"{_keyword(found[1])}=True",
        ),
        (r"(?:(?<=needs )|(?<=try ))--via base-url", "via='base-url'"),
        (r"--pass(?= for that host)", "pass_"),
        (r"--pass (\S+)(?= lets it through)", lambda found: f"pass_=[{found[1]!r}]"),
        (r"Use --live \w+ or (?=a script|a mock)", "Record with the fault, or use "),
        (
            r"(?<=use |ive )--(drop|pass) (\S+)",
            lambda found: f"{_keyword(found[1])}=[{found[2]!r}]",
        ),
        (r"--capture HOST", "capture=[HOST]"),
        (r"The agent exited with 1\b", "The test failed"),
    )


def _keyword(flag: str) -> str:
    return "pass_" if flag == "pass" else flag.replace("-", "_")
