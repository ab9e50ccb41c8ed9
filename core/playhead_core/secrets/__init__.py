"""The scrubber: keeps credentials off the disk, while the agent still gets the true bytes.

A run has one `Secrets`, which finds a secret in three ways:

- By **name**. A value is *learnt* when it stands under a name such as `Authorization` or
  `SHOP_PASSWORD`: in a header, URL, variable or option (`rules`, `urls`), or in a body's field
  (`mentions`). From then on it is found in any text, plain, escaped or percent-encoded
  (`spellings`).
- By **shape**, such as `sk-...` or a PEM block (`shapes`).
- By the user's own **patterns**.

In text, each secret becomes a numbered **placeholder**, the same one wherever it stands. A header
or query value that replay does not compare becomes `BLANK`.

A stream can cut a secret across frames or deltas. So `ReplyScrubber` searches the joined deltas,
and holds frames back while their text could end inside a secret.

A value may be used before anything shows it to be a secret. So when a cassette is sealed, each
exchange is scrubbed a second time, unless the first pass saw it whole, knew every secret, and
changed nothing. `cassette.scrubbing` applies both passes to a cassette's records.
"""

from playhead_core.secrets.known import DUMMY_KEY, PLACEHOLDER, Secrets
from playhead_core.secrets.streams import ReplyScrubber
from playhead_core.secrets.urls import BLANK, blank_url

__all__ = ["BLANK", "DUMMY_KEY", "PLACEHOLDER", "ReplyScrubber", "Secrets", "blank_url"]
