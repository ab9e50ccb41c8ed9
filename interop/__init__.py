"""Playhead against software that nobody here wrote. See docs/interop.md."""
