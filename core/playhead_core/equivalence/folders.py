"""The run's working, home and temp folders, their slugs, and random names below them."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import product
from os.path import basename
from urllib.parse import quote

from playhead_core.equivalence.pairing import Bridge, Gap, Kind, Pair
from playhead_core.equivalence.text import common_length
from playhead_core.run_info import Surroundings

# A path may follow an escape such as \n, or a file:// scheme, but not a word or another path.
_STARTS_PATH = re.compile(r"(?<![\w.~-])|(?<=\\[nrt])|(?<=%20)")
_ENDS_PATH = re.compile(r"(?![\w-]|\.\w)")
_HIDDEN_FOLDER = re.compile(r"/\.\w[\w-]*/(?:[\w-]+/)*\Z")
_LONGEST_PATH = 512

_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda path: json.dumps(path)[1:-1],
    lambda path: json.dumps(path)[1:-1].replace("/", "\\/"),
    lambda path: quote(path, errors="replace"),
    lambda path: quote(path, safe="", errors="replace"),
)
_SLUGS: tuple[Callable[[str], str], ...] = (
    lambda path: re.sub(r"[^A-Za-z0-9]", "-", path),
    lambda path: path.replace("/", "-"),
    lambda path: path.replace("/", "_"),
    lambda path: re.sub(r"[^a-z0-9]", "-", path.lower()),
    lambda path: re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-"),
)
_NAME = re.compile(r"[\w.-]*\w")
_CERTAINLY_RANDOM = re.compile(r"tmp[a-z0-9_]{8}|tmp\.[A-Za-z0-9]{10}|\.tmp[A-Za-z0-9]{6}")
_PYTEST = re.compile(r"pytest-of-[\w.-]+|pytest-\d+|popen-gw\d+")
# What mkdtemp appends in Python, in Node and C, and in the mktemp command.
_RANDOM_ENDS = {
    8: re.compile(r"[a-z0-9_]+"),
    6: re.compile(r"[A-Za-z0-9]+"),
    10: re.compile(r"[A-Za-z0-9]+"),
}
_WORDS_AND_NUMBERS = re.compile(r"(?:(?:[A-Z]?[a-z]+|[A-Z]+)(?:_?\d+)?|\d+)(?:_[a-z]+|_\d+)*")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy\d_]{4}|q[^u]|[jvxz][^aeiouy\d_]", re.IGNORECASE)


class Folders:
    def __init__(self, old: Surroundings, new: Surroundings) -> None:
        self._temp = (*old.temp, "/tmp")
        # What replies are rebound by before any request has paired a folder.
        self.expected = {
            old_text: new_text
            for olds, news in ((old.home, new.home), (old.working, new.working))
            for index, folder in enumerate(olds if news else ())
            for old_text, new_text in _spellings(folder, news[min(index, len(news) - 1)])[::-1]
        }
        roles = zip(
            (old.working, old.home, old.temp), (new.working, new.home, new.temp), strict=True
        )
        self._pairs = {
            pair: folders
            for olds, news in roles
            for folders in product(olds, news)
            for pair in _spellings(*folders)
            if pair[0] != pair[1]
        }
        self._names = {
            (slug(basename(old_folder)), slug(basename(new_folder)))
            for old_folder, new_folder in product(old.working, new.working)
            for slug in (str, *_SLUGS)
        }

    def bridges(self, gap: Gap) -> Iterator[Bridge]:
        yield from self._folder_bridges(gap)
        yield from self._temp_name_bridges(gap)
        yield from self._project_name_bridges(gap)

    def all_spellings(self, pair: Pair) -> list[Pair]:
        """A request shows one spelling of a folder, and a reply may use any."""
        if (folders := self._pairs.get((pair.old, pair.new))) is None:
            return [pair]
        return [Pair(Kind.FOLDER, old, new) for old, new in _spellings(*folders)]

    def is_in_temp_path(self, text: str, at: int) -> bool:
        return _below(text, at, self._temp) is not None

    def _folder_bridges(self, gap: Gap) -> Iterator[Bridge]:
        for old, new in self._pairs:
            # One folder may lie inside the other, and then the texts part only further on.
            reach = len(old) + (_LONGEST_PATH if old.startswith(new) or new.startswith(old) else 0)
            start = gap.old.find(old, max(gap.floor, gap.at - reach), gap.at + len(old))
            while start >= 0:
                pair = Pair(Kind.FOLDER, old, new, gap.path)
                if gap.new.startswith(new, start + gap.shift) and stands_alone(
                    gap.old, start, pair
                ):
                    yield Bridge(start, pair)
                start = gap.old.find(old, start + 1, gap.at + len(old))

    def _temp_name_bridges(self, gap: Gap) -> Iterator[Bridge]:
        start = gap.old.rfind("/", gap.floor, gap.at) + 1
        old, new = _NAME.match(gap.old, start), _NAME.match(gap.new, start + gap.shift)
        if (
            start
            and old
            and new
            and _are_random(old[0], new[0], _below(gap.old, start, self._temp))
        ):
            yield Bridge(start, Pair(Kind.TEMP_NAME, old[0], new[0], gap.path))

    def _project_name_bridges(self, gap: Gap) -> Iterator[Bridge]:
        """Tools keep a folder for each project in a hidden one, named after the working folder."""
        start = gap.old.rfind("/", gap.floor, gap.at) + 1
        lead = _HIDDEN_FOLDER.search(gap.old, max(gap.floor, start - _LONGEST_PATH), start)
        for old, new in self._names:
            if (
                lead
                and gap.old.startswith(old, start)
                and gap.new.startswith(new, start + gap.shift)
            ):
                pair = Pair(Kind.FOLDER, lead[0] + old, lead[0] + new, gap.path)
                if stands_alone(gap.old, lead.start(), pair):
                    yield Bridge(lead.start(), pair)


def _spellings(old: str, new: str) -> list[tuple[str, str]]:
    if min(len(old), len(new)) < 2:
        return []
    pairs = [(spell(old), spell(new)) for spell in _SPELLINGS]
    # The slug of /app or /root would be found in ordinary words.
    if old.count("/") > 1:
        pairs += [(slug(old), slug(new)) for slug in _SLUGS]
        pairs += [(slug(old[1:]), slug(new[1:])) for slug in _SLUGS]
    return pairs


def stands_alone(text: str, start: int, pair: Pair) -> bool:
    """Whether the old folder, slug or name at `start` is not just a part of a longer one."""
    end = start + len(pair.old)
    if "/" not in pair.old and "%" not in pair.old:
        # A slug is followed by the slug of what lies below, or doubled hyphens wrap it.
        return not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum()
    # A tool's folder for the project continues the home's path, and `file://` leads into any.
    continues = pair.old.startswith("/.") or text.endswith("%2F", 0, start)
    return bool((continues or _STARTS_PATH.match(text, start)) and _ENDS_PATH.match(text, end))


def _below(text: str, at: int, folders: tuple[str, ...]) -> str | None:
    """If `at` is inside a path below one of the folders, the part of it from that folder on."""
    for folder in sorted(folders, key=len, reverse=True):
        start = text.rfind(folder + "/", max(0, at - _LONGEST_PATH), at)
        rest = text[start + len(folder) : at]
        if start >= 0 and _STARTS_PATH.match(text, start) and re.fullmatch(r"[\w./-]+", rest):
            return rest
    return None


def _are_random(old: str, new: str, below_temp: str | None) -> bool:
    if old == new:
        return False
    if (first := _CERTAINLY_RANDOM.match(old)) and (second := _CERTAINLY_RANDOM.match(new)):
        return old[first.end() :] == new[second.end() :]
    if below_temp and _PYTEST.fullmatch(old) and _PYTEST.fullmatch(new):
        return True
    if below_temp != "/" or len(old) != len(new):
        return False
    # A prefix, the random part, and perhaps a suffix: try each place where that part may end.
    first_differing = common_length(old, new)
    last_differing = len(old) - common_length(old[::-1], new[::-1])
    ends = [end for end in range(last_differing, len(old) + 1) if not old[end : end + 1].isalnum()]
    return any(
        _are_random_parts(old[end - size : end], new[end - size : end], alphabet)
        for end in ends
        for size, alphabet in _RANDOM_ENDS.items()
        if 0 <= end - size <= first_differing
    )


def _are_random_parts(old: str, new: str, alphabet: re.Pattern[str]) -> bool:
    def is_chosen(part: str) -> bool:
        return bool(_WORDS_AND_NUMBERS.fullmatch(part)) and not _UNPRONOUNCEABLE.search(part)

    differing = sum(first != second for first, second in zip(old, new, strict=True))
    return (
        bool(alphabet.fullmatch(old) and alphabet.fullmatch(new))
        and differing > len(old) // 2
        and not (is_chosen(old) and is_chosen(new))
    )
