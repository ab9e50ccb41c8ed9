"""The kinds of check that need more than a cassette."""
