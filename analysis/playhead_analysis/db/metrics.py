"""Queries the metrics of each run, each tool, or each group of runs that share tags."""

import json
from collections.abc import Sequence

from playhead_analysis.db.database import Database
from playhead_analysis.db.schema import grouped, sql_file, typed
from playhead_analysis.db.tables.figures import RUN_FIGURES, TOOL_FIGURES
from playhead_analysis.render.rows import Rows
from playhead_core.errors import PlayheadError
from playhead_core.words import count

# As text, so that the runs which lack a tag are a group like any other.
_TAG_VALUES = "to_json(list_transform($tags::VARCHAR[], lambda tag: tags[tag]))::VARCHAR"


def metrics(database: Database, expected: Sequence[str] | None = None) -> Rows:
    """Return each run's metrics. With `expected` tools, add the hit and unnecessary-call rates."""
    if expected is None:
        return database.query("FROM run_metrics ORDER BY name, run_id")
    return database.query(
        f"SELECT * EXCLUDE (grp) FROM run_metrics JOIN {grouped('expected_figures', 'run_id')}"
        " ON grp = run_id ORDER BY name, run_id",
        {"expected": list(expected)},
    )


def group_metrics(
    database: Database, tags: Sequence[str], expected: Sequence[str] | None = None
) -> Rows:
    """Return metrics for each combination of the tags' values, or with no tags, for all runs."""
    columns = f"runs, {typed(RUN_FIGURES)}"
    source = grouped("run_figures", _TAG_VALUES)
    if expected is None:
        return _by_tags(database, tags, f"SELECT grp, {columns} FROM {source} ORDER BY grp")
    rates = grouped("expected_figures", _TAG_VALUES)
    query = (
        f"SELECT grp, {columns}, rates.* EXCLUDE (grp)"
        f" FROM {source} JOIN {rates} AS rates USING (grp) ORDER BY grp"
    )
    return _by_tags(database, tags, query, expected=list(expected))


def tool_metrics(database: Database, tags: Sequence[str] = ()) -> Rows:
    query = (
        f"SELECT grp, {typed(TOOL_FIGURES)} FROM {grouped('tool_figures', _TAG_VALUES)}"
        " ORDER BY grp, calls DESC, server, tool"
    )
    return _by_tags(database, tags, query)


def conversation_metrics(database: Database) -> Rows:
    if database.query("FROM model_calls WHERE conversation IS NULL LIMIT 1").values:
        raise PlayheadError("this export is older than the table of conversations; export again")
    return database.query(sql_file("conversation_figures"))


def caveat(rows: Rows) -> str | None:
    """Say how many calls the totals leave out for lack of usage or a price, if any."""
    runs = rows.objects()
    unpriced = sum(run["unpriced_calls"] for run in runs)
    unmetered = sum(run["unmetered_calls"] for run in runs)
    causes = [f"{count(unmetered, 'model call')} without usage"] if unmetered else []
    if unpriced > unmetered:
        calls = count(unpriced - unmetered, "model call")
        causes.append(f"the cost of {calls} without a price (set one in playhead.toml)")
    return f"totals leave out {', and '.join(causes)}" if causes else None


def _by_tags(database: Database, tags: Sequence[str], query: str, **parameters: object) -> Rows:
    """Run a query whose first column is `grp`, and split that into a column for each tag."""
    found = database.query("SELECT DISTINCT unnest(map_keys(tags)) FROM runs ORDER BY ALL")
    known = [tag for (tag,) in found.values]
    if missing := [tag for tag in tags if tag not in known]:
        hint = f"the tags are {', '.join(known)}" if known else "record with --tag KEY=VALUE"
        raise PlayheadError(f"no run has the tag {missing[0]!r}; {hint}")
    rows = database.query(query, {"tags": list(tags), **parameters})
    figures = rows.columns[1:]
    names = [f"tag_{tag}" if tag in figures else tag for tag in tags]
    return Rows([*names, *figures], [(*json.loads(key), *rest) for key, *rest in rows.values])
