"""Fires events at Claude Code's command hooks, and decides by its rules. No model takes part."""
