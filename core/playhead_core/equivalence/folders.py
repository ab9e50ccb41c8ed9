"""Recognises a run's working, home and temp folders in a text, and random names below them.

A folder may be written as a path, escaped for JSON or a URL, or as a *slug*: `-home-ada-shop`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from os.path import basename
from urllib.parse import quote

from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch, Span, common_length
from playhead_core.equivalence.patterns import matches_around
from playhead_core.run_info import Surroundings
from playhead_core.secrets.values import reads_as_words

# A path may follow an escape such as \n, or a file:// scheme, but not a word or another path.
# Chinese and Japanese put no space around a path, so their letters are no part of one.
_LETTER = r"[^\W\u2e80-\U0010ffff]"
_STARTS_PATH = re.compile(
    rf"(?<!{_LETTER})(?<![.~<@}}*-])|(?<=\\[nrt])|(?<=%20)|(?<=\s-[A-Z])"
    # After a colour, in a terminal's output.
    r"|(?<=\[m)|(?<=\[\dm)|(?<=[\[;]\d\dm)"
)
_ENDS_PATH = re.compile(rf"(?!{_LETTER}|-|\.{_LETTER})")
_HIDDEN_FOLDER = re.compile(r"/\.\w[\w-]*/(?:[\w-]+/)*\Z")
_IN_HIDDEN_FOLDER = re.compile(r"/\.\w[\w./-]*")
_LONGEST_PATH = 512

_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda path: json.dumps(path)[1:-1],
    lambda path: json.dumps(path)[1:-1].replace("/", "\\/"),
    lambda path: path.replace(" ", "\\ "),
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
_NAME_IN_PATH = re.compile(f"/({_NAME.pattern})")
_EXTENSION = re.compile(r"\.[a-z]\w{0,4}\Z")
_TEMP_NAME = re.compile(r"tmp[a-z0-9_]{8}|tmp\.[A-Za-z0-9]{10}|\.tmp[A-Za-z0-9]{6}")
_PYTEST = re.compile(r"pytest-of-[\w.-]+|pytest-\d+|popen-gw\d+")
# A test's `tmp_path`: its session, its worker if there is one, and its name with a counter.
_TMP_PATH = re.compile(r"(?<=/)pytest-\d+(?:/popen-gw\d+)?(?:/(?!popen-gw)(\w+\d)(?![\w.]\w))?")
_LONGEST_TEST_NAME = 30
# What mkdtemp appends in Python, in Node and C, and in the mktemp command.
_RANDOM_ENDS = {
    8: re.compile(r"[a-z0-9_]+"),
    6: re.compile(r"[A-Za-z0-9]+"),
    10: re.compile(r"[A-Za-z0-9]+"),
}
# As in `order-A1B2C3`. A random name has small letters too.
_CODE = re.compile(r"[A-Z\d]+")


class Folders:
    """The folders of a recorded run, each with the live run's folder of the same role."""

    def __init__(self, old: Surroundings, new: Surroundings) -> None:
        self._temp = (*old.temp, "/tmp")
        # Each spelling of the recorded working folder.
        self.working = {spell(folder) for folder in old.working for spell in _SPELLINGS}
        # Where the home and working folders are expected to be, until a request has paired them.
        self.expected = {
            old_text: new_text
            for olds, news in ((old.home, new.home), (old.working, new.working))
            for index, folder in enumerate(olds if news else ())
            for old_text, new_text in _path_spellings(folder, news[min(index, len(news) - 1)])[::-1]
            # As /app or /root, a folder is also a route, an alias or a tag: a request must show it.
            if folder.count("/") > 1 or old_text == new_text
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
        for short in product(_from_home(old), _from_home(new)):
            if short[0] != short[1] and "~" in short[0][0] + short[1][0]:
                self._pairs[short] = short
        self._olds = {old for old, _ in self._pairs}
        self._names = {
            (slug(basename(old_folder)), slug(basename(new_folder)))
            for old_folder, new_folder in product(old.working, new.working)
            for slug in (str, *_SLUGS)
        }

    def matches(self, mismatch: Mismatch) -> Iterator[RuleMatch]:
        yield from self._folder_matches(mismatch)
        yield from _tmp_path_matches(mismatch)
        yield from self._temp_name_matches(mismatch)
        yield from self._project_name_matches(mismatch)

    def all_spellings(self, pair: Pair) -> list[Pair]:
        """Return a pair of folders, and each spelling of their paths, since a reply may use any.

        A slug is not among those: `home_user` is also an ordinary word, until a request shows it.
        """
        if (folders := self._pairs.get((pair.old, pair.new))) is None:
            return [pair]
        spellings = [*_path_spellings(*folders), (pair.old, pair.new)]
        return [Pair(PairKind.FOLDER, old, new) for old, new in spellings]

    def is_in_temp_path(self, text: str, at: int) -> bool:
        return _below(text, at, self._temp) is not None

    def variable_spans(self, text: str, random_names: Iterable[str]) -> Iterator[Span]:
        """Yield at least every part of a text that is a folder, or one of those names."""
        names = [*random_names, *self._olds]
        if hidden := [found.span() for found in _IN_HIDDEN_FOLDER.finditer(text)]:
            yield from hidden
            names += [old for old, _ in self._names if old]
        for name in filter(text.__contains__, names):
            start = -1
            while (start := text.find(name, start + 1)) >= 0:
                yield start, start + len(name)

    def temp_names_in(self, text: str) -> Iterator[str]:
        """Yield at least every name in a text that could pass for a random one."""
        yield from (found[0] for found in _TMP_PATH.finditer(text))
        for found in _NAME_IN_PATH.finditer(text):
            name = found[1]
            may_be_folder = text.endswith(self._temp, 0, found.start()) and not _EXTENSION.search(
                name
            )
            if may_be_folder or _TEMP_NAME.match(name) or _PYTEST.fullmatch(name):
                yield name

    def _folder_matches(self, mismatch: Mismatch) -> Iterator[RuleMatch]:
        for old, new in self._pairs:
            # One folder may lie inside the other, and then the texts differ only further on.
            reach = len(old) + (_LONGEST_PATH if old.startswith(new) or new.startswith(old) else 0)
            start = mismatch.old.find(
                old, max(mismatch.floor, mismatch.at - reach), mismatch.at + len(old)
            )
            while start >= 0:
                pair = Pair(PairKind.FOLDER, old, new, mismatch.path)
                if mismatch.new.startswith(new, start + mismatch.shift) and stands_alone(
                    mismatch.old, start, pair
                ):
                    yield RuleMatch(start, pair)
                start = mismatch.old.find(old, start + 1, mismatch.at + len(old))

    def _temp_name_matches(self, mismatch: Mismatch) -> Iterator[RuleMatch]:
        start = mismatch.old.rfind("/", mismatch.floor, mismatch.at) + 1
        old, new = (
            _NAME.match(mismatch.old, start),
            _NAME.match(mismatch.new, start + mismatch.shift),
        )
        if (
            start
            and old
            and new
            and _are_random(old[0], new[0], _below(mismatch.old, start, self._temp))
        ):
            yield RuleMatch(start, Pair(PairKind.TEMP_NAME, old[0], new[0], mismatch.path))

    def _project_name_matches(self, mismatch: Mismatch) -> Iterator[RuleMatch]:
        """Pair the working folder's name below a hidden folder, as in `.gemini/tmp/shop`."""
        start = mismatch.old.rfind("/", mismatch.floor, mismatch.at) + 1
        lead = _HIDDEN_FOLDER.search(
            mismatch.old, max(mismatch.floor, start - _LONGEST_PATH), start
        )
        for old, new in self._names:
            if (
                lead
                and mismatch.old.startswith(old, start)
                and mismatch.new.startswith(new, start + mismatch.shift)
            ):
                pair = Pair(PairKind.FOLDER, lead[0] + old, lead[0] + new, mismatch.path)
                if stands_alone(mismatch.old, lead.start(), pair):
                    yield RuleMatch(lead.start(), pair)


def _tmp_path_matches(mismatch: Mismatch) -> Iterator[RuleMatch]:
    """Pair two of pytest's `tmp_path` that differ in their worker or their counter."""
    for old in matches_around(_TMP_PATH, mismatch, 96):
        new = _TMP_PATH.match(mismatch.new, old.start() + mismatch.shift)
        # Where only the session's number differs, that is paired by itself.
        if not new or old[0].partition("/")[2] == new[0].partition("/")[2]:
            continue
        shorter, longer = sorted((old[1] or "", new[1] or ""), key=len)
        test = shorter[: min(len(shorter) - 1, _LONGEST_TEST_NAME)]
        if shorter == longer or (test and re.fullmatch(rf"{test}\d+", longer)):
            yield RuleMatch(old.start(), Pair(PairKind.TEMP_NAME, old[0], new[0], mismatch.path))


def _from_home(side: Surroundings) -> list[str]:
    """Return the working folder as a shell's prompt shows it, with `~` for the home."""
    inside = [
        (folder, home)
        for folder, home in product(side.working, side.home)
        if folder.startswith(home + "/")
    ]
    return ["~" + folder.removeprefix(home) for folder, home in inside] or list(side.working)


def _path_spellings(old: str, new: str) -> list[tuple[str, str]]:
    return [(spell(old), spell(new)) for spell in _SPELLINGS if min(len(old), len(new)) > 1]


def _spellings(old: str, new: str) -> list[tuple[str, str]]:
    pairs = _path_spellings(old, new)
    # The slug of /app or /root would be found in ordinary words.
    if pairs and old.count("/") > 1:
        pairs += [(slug(old), slug(new)) for slug in _SLUGS]
        pairs += [(slug(old[1:]), slug(new[1:])) for slug in _SLUGS]
    return pairs


def stands_alone(text: str, start: int, pair: Pair) -> bool:
    """Tell whether the old folder or name at `start` is whole, and no part of a longer one."""
    end = start + len(pair.old)
    if "/" not in pair.old and "%" not in pair.old:
        # A slug is followed by the slug of what lies below, or doubled hyphens wrap it.
        return not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum()
    # A tool's folder for the project continues the home's path, and `file://` leads into any.
    continues = pair.old.startswith("/.") or text.endswith("%2F", 0, start)
    return bool((continues or _STARTS_PATH.match(text, start)) and _ENDS_PATH.match(text, end))


def _below(text: str, at: int, folders: tuple[str, ...]) -> str | None:
    """Return the path from one of the folders up to `at`, if `at` is inside such a path."""
    for folder in sorted(folders, key=len, reverse=True):
        start = text.rfind(folder + "/", max(0, at - _LONGEST_PATH), at)
        rest = text[start + len(folder) : at]
        if start >= 0 and _STARTS_PATH.match(text, start) and re.fullmatch(r"[\w./-]+", rest):
            return rest
    return None


def _are_random(old: str, new: str, below_temp: str | None) -> bool:
    if old == new:
        return False
    if (first := _TEMP_NAME.match(old)) and (second := _TEMP_NAME.match(new)):
        # Elsewhere, tmpl_header.html and tmp_results.csv have this form too.
        is_random = below_temp == "/" or not (
            reads_as_words(first[0][3:]) and reads_as_words(second[0][3:])
        )
        return is_random and old[first.end() :] == new[second.end() :]
    if below_temp and _PYTEST.fullmatch(old) and _PYTEST.fullmatch(new):
        return True
    # People give files in the temp folder names of their own, so only a folder's may end at random.
    if below_temp != "/" or len(old) != len(new) or _EXTENSION.search(old):
        return False
    same = common_length(old, new)
    return any(
        _are_random_parts(old[-size:], new[-size:], alphabet)
        for size, alphabet in _RANDOM_ENDS.items()
        if 0 <= len(old) - size <= same
    )


def _are_random_parts(old: str, new: str, alphabet: re.Pattern[str]) -> bool:
    differing = sum(first != second for first, second in zip(old, new, strict=True))
    return (
        bool(alphabet.fullmatch(old) and alphabet.fullmatch(new))
        and differing > len(old) // 2
        and not all(reads_as_words(each) or _CODE.fullmatch(each) for each in (old, new))
    )
