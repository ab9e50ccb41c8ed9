"""Splits streamed replies into events, and edits the text that spans them."""
