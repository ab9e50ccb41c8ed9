"""Recognises the placeholders that other recorders put in URLs: `**REDACTED**`, `<AWS_REGION>`."""

import re
from urllib.parse import unquote

PLACEHOLDER = re.compile(r"<[\w -]+>|\{\{?[A-Z_]+\}\}?|[*\[]*(?:REDACTED|FILTERED)[*\]]*")


def url_pattern(url: str) -> re.Pattern[str] | None:
    """Return a pattern for the unquoted URLs that a redacted one may have been, else None."""
    if not PLACEHOLDER.search(url := unquote(url)):
        return None
    first, *rest = re.split(rf"{PLACEHOLDER.pattern}|__scrubbed\w*__", url)
    # One at the start stands for a base URL or more; any other, for one name or value.
    gaps = ["[^/&]*" if first or at else ".*" for at in range(len(rest))]
    known = (gap + re.escape(text) for gap, text in zip(gaps, rest, strict=True))
    return re.compile(re.escape(first) + "".join(known))
