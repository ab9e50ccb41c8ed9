"""Ruby VCR's cassettes, and Betamax's, which copies them. VCR.py took its layout from these."""

from playhead_analysis.formats.importing import vcrpy
from playhead_analysis.formats.importing.traffic import Interaction, Traffic, read_entries
from playhead_core.jsonvalue import Json, JsonObject, dig

# Ruby's names for text that is not UTF-8 on the wire, though it is in the file.
_CODECS = {"ISO-8859-1": "latin-1", "WINDOWS-1252": "cp1252", "SHIFT_JIS": "shift_jis"}


def read(interactions: Json) -> Traffic:
    return read_entries(interactions, _interaction)


def _interaction(entry: JsonObject) -> Interaction | None:
    found = vcrpy.interaction(entry)
    body = dig(entry, "response", "body")
    codec = _CODECS.get(str(dig(body, "encoding")).upper())
    if found and codec and isinstance(text := body.get("string"), str) and text:
        found.reply_body = text.encode(codec, errors="replace")
    return found
