"""The scrubber keeps credentials off the disk, while the agent still gets the true bytes.

One recogniser (`recogniser`) gives a value one of four verdicts, from its name, its place and what
it looks like (`values`). `places` finds the named values in a text of any syntax, and `shapes` the
keys that need no name, such as `sk-...`. A run has one `Secrets`, which acts on the verdicts:

- A **sure** credential is *learnt*, and from then on removed from any text, in any of its
  `spellings`. It becomes a numbered placeholder, or `BLANK` in a header or a query.
- A **likely** one may also be an id. It is removed likewise, and its placeholder is a digest.
- A **doubtful** value is hidden only where it stands, by a placeholder that holds its digest.
- An **ordinary** value is kept. So is what the user exempts, or the model said first (`origins`).

What may take a placeholder's place in a replay is another decision: see `equivalence.credentials`.

A stream can cut a secret across frames or deltas. So `ReplyScrubber` searches the joined deltas,
and holds frames back while their text could end inside a secret.

A value may be used before anything shows it to be a secret. So when a cassette is sealed, each
exchange is scrubbed a second time, unless the first pass saw it whole, knew every secret, and
changed nothing. `cassette.scrubbing` applies both passes to a cassette's records.
"""

from playhead_core.secrets.known import Secrets
from playhead_core.secrets.placeholders import BLANK, DUMMY_KEY, PLACEHOLDER, holds_placeholder
from playhead_core.secrets.streams import ReplyScrubber

__all__ = ["BLANK", "DUMMY_KEY", "PLACEHOLDER", "ReplyScrubber", "Secrets", "holds_placeholder"]
