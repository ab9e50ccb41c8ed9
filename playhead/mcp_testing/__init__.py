"""Mocks outside a run: serving one alone, and drafting one from a cassette."""
