"""Finds the keys and tokens that can be recognised by their shape alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from playhead_core.literals import Literals, byte_for_character
from playhead_core.secrets.spellings import Span
from playhead_core.secrets.values import is_dummy, is_random


@dataclass
class Shape:
    kind: str
    # Every match starts with one of these, which are far quicker to look for than the pattern.
    starts: tuple[str, ...]
    source: str

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Compile the pattern on first use, since an agent waits for this module to load."""
        return re.compile(self.source)


def _shape(kind: str, starts: str, rest: str) -> Shape:
    heads = tuple(starts.split())
    # Not in the middle of a word or of base64, though an escape such as \n or %20 may lead in.
    edge = r"(?:(?<![A-Za-z0-9+_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
    either = "|".join(map(re.escape, heads))
    return Shape(kind, heads, f"(?a){edge}(?:{either}){rest}")


PRIVATE_KEY_START = "-----BEGIN"
_PEM_KIND = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"

_SHORT = r"(?=[\w-]{0,64}[A-Z\d])[\w-]{20,}"
_LONG = r"(?=[\w-]{0,64}\d)[\w-]{28,}"
_WEBHOOKS = (
    "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/"
    " discord.com/api/webhooks/"
)

SHAPES = (
    # Words joined by hyphens, as in sk-learn-style-estimators, are not a key.
    _shape("API key", "sk-", r"(?=ant-|proj-|[\w-]{0,64}[A-Z\d])[\w-]{20,}"),
    _shape("API key", "AIza", r"[\w-]{35,}"),
    _shape("API key", "gsk_ xai- pplx- nvapi- tvly- lsv2_ r8_ csk- pcsk_", _LONG),
    _shape("API key", "xkeysib- sb_secret_ sbp_ jina_ PMAK- NRAK- AKCp ABSK ops_eyJ", _LONG),
    _shape("API key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", r"[A-Za-z0-9]{16,}"),
    _shape("API key", "whsec_ lin_api_ sq0atp- sq0csp- shippo_live_ duffel_live_", _SHORT),
    _shape("API key", "SG.", r"[\w-]{20,}\.[\w-]{30,}"),
    _shape("API key", "bedrock-api-key-", r"[A-Za-z0-9+/]{30,}=*"),
    _shape("AWS key", "AKIA ASIA ABIA", r"[A-Z0-9]{16}(?![A-Za-z0-9+/=])"),
    _shape("token", "ghp_ gho_ ghu_ ghs_ ghr_ hf_ npm_ ntn_ pnu_ rdme_", r"[A-Za-z0-9]{30,}"),
    _shape("token", "shpat_ shpca_ shppa_ shpss_ rubygems_ sntryu_ pul-", r"[a-f0-9]{32,}"),
    _shape("token", "dop_v1_ doo_v1_ dor_v1_ pscale_tkn_ pscale_pw_ sgp_ glsa_ HRKU-", _LONG),
    _shape("token", "hvs. hvb. dp.pt. dp.st. dckr_pat_ figd_ fo1_ tskey- ATATT3", _SHORT),
    _shape("token", "glc_ sntrys_ fm2_", r"[A-Za-z0-9+/]{32}[\w+/=]*"),
    _shape("token", "github_pat_ glpat- glrt- gldt- glptt- gloas- pypi-AgE", r"[\w-]{20,}"),
    _shape("token", "xoxb- xoxp- xoxa- xoxs- xoxe- xoxr- xapp-", r"\d[\w-]{10,}"),
    _shape("token", "ya29. GOCSPX-", r"[\w.-]{19,}[\w-]"),
    _shape("private key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}"),
    _shape("webhook", _WEBHOOKS, r"[\w/-]{30,}"),
    # As PHP writes JSON.
    _shape("webhook", _WEBHOOKS.replace("/", "\\/"), r"(?:[\w-]|\\/){30,}+"),
    _shape("token", "api.telegram.org/bot", r"\d{6,12}:[\w-]{30,}"),
    _shape("token", "eyJ", r"[\w-]{8,1024}+\.eyJ[\w-]{5,}+\.[\w-]{8,}"),
    Shape(
        "private key",
        (PRIVATE_KEY_START,),
        # To its last line, or as far as its base64 goes if it was cut short.
        (
            rf"{PRIVATE_KEY_START}{_PEM_KIND}(?:(?:[\w\s+/=\\:,→|]|-(?!--)){{16,}}+-----END{_PEM_KIND}"
            r"|(?:(?:\s|\\+[nr])+[A-Za-z0-9+/=]{16,})+)"
        ),
    ),
)
_BY_START = {start: shape for shape in SHAPES for start in shape.starts}
STARTS = tuple(_BY_START)
_STARTS = Literals(STARTS)
_IN_PROGRESS = re.compile(r"[\w./+:=-]*")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*=*")


def spans(text: str) -> Iterator[Span]:
    """Yield each key or token in the text that has a known shape."""
    read_until: dict[str, int] = {}
    for start, at in _STARTS.hits(byte_for_character(text)):
        shape = _BY_START[start]
        if at >= read_until.get(start, 0) and (found := shape.pattern.match(text, at)):
            read_until[start] = found.end()
            if _is_real(found, start):
                yield *found.span(), found[0], shape.kind


def may_end_inside_one(text: str) -> bool:
    """Tell whether the text ends in a key that may go on."""
    if not (starts := {start for start, _ in _STARTS.hits(byte_for_character(text))}):
        return False
    if text.count(PRIVATE_KEY_START) > len(re.findall("-----END[^-]*-----", text)):
        return True
    last_word = _IN_PROGRESS.match(text[:-8193:-1])
    return last_word is not None and any(map(last_word[0][::-1].__contains__, starts))


def _is_real(found: re.Match[str], start: str) -> bool:
    """Tell whether a match is more than an example, words, or a chance piece of base64."""
    text, value = found.string, found[0]
    if start == PRIVATE_KEY_START:
        return True
    if "__scrubbed" in value or (is_dummy(value) and "EXAMPLE" in value):
        return False
    rest = value.removeprefix(start)
    if not is_random(rest) and (is_dummy(value) or re.fullmatch(r"(?:[a-z]+[_-])+[a-z]+\d?", rest)):
        return False
    if start.isalnum() and text.endswith("/", 0, found.start()):
        before = _BASE64.match(text[max(0, found.start() - 64) : found.start()][::-1])
        after = _BASE64.match(text, found.end(), found.end() + 64)
        around = (before[0][::-1] if before else "") + (after[0] if after else "")
        return not (is_random(around.replace("/", ""), 16) and re.search("[A-Z+]", around))
    return True
