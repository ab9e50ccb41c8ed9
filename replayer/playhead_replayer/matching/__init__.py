"""Chooses the recording that answers a live request."""
