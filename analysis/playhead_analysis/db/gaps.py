"""What the tables leave out, for a warning beside any result."""

from playhead_analysis.db.database import Database
from playhead_core.words import count


def describe(database: Database) -> list[str]:
    [(cut_off, first, exchanges, runs)] = database.connection.execute(
        "FROM (SELECT count(*), min(path) FROM runs WHERE NOT complete),"
        " (SELECT count(*), count(DISTINCT run_id) FROM exchanges WHERE NOT decoded)"
    ).fetchall()
    found = []
    if cut_off:
        others = f" and {count(cut_off - 1, 'other recording')}" if cut_off > 1 else ""
        found.append(f"{first}{others} did not finish; using what was written")
    if exchanges:
        found.append(
            f"could not decode {count(exchanges, 'exchange')} with a model API, in"
            f" {count(runs, 'run')}; to see which, query `from exchanges where not decoded`"
        )
    return found
