"""Records, replays, queries and diffs a small agent for `playhead demo`, with no network."""
