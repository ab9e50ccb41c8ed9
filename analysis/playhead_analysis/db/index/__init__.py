"""A cache of the tables, so that a cassette is read once and not by every command.

An index file never changes. An update copies it, changes the copy and publishes that under a new
name, so readers take no lock, and an open connection keeps what it had.
"""

from playhead_analysis.db.index.updating import Progress, open_database

__all__ = ["Progress", "open_database"]
