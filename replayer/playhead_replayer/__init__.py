"""Playback of a cassette, and the reports of what it could not answer. Opens no socket."""
