"""Runs inside the agent's own process: `use_cassette`, and the pytest plug-in on top of it."""
