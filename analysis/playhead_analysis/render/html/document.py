"""Everything that a report shows, as JSON. Runs are added one at a time, and none is kept."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from playhead_analysis.db import metrics
from playhead_analysis.db.database import Database
from playhead_analysis.db.store import Store
from playhead_analysis.diff.gate import DiffGate
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.diff.runs import diff_runs
from playhead_analysis.render.html.matrix import matrix
from playhead_analysis.render.html.mocks import mocks
from playhead_analysis.render.html.side_by_side import side_by_side
from playhead_analysis.render.html.texts import Texts
from playhead_analysis.render.html.turns import turns
from playhead_analysis.render.html.waterfall import steps
from playhead_analysis.results.outcome import TrialOutcome
from playhead_analysis.results.tally import Results
from playhead_analysis.run import AnalysedRun
from playhead_core.jsonvalue import JsonObject

# The columns of `run_metrics` that the page shows.
_FIGURES = (
    *("model_calls", "tool_calls", "tool_errors", "input_tokens", "output_tokens", "duration_ms"),
    *("cost_usd", "spent_usd", "cassette_hit_rate", "prompt_cache_hit_rate", "tool_success_rate"),
    *("unpriced_calls", "unmetered_calls", "undecoded_exchanges"),
)


class ReportData:
    def __init__(
        self, given: Sequence[str], baseline: str | None, rules: DiffRules, gate: DiffGate
    ) -> None:
        """`given` and `baseline` are the paths as they were typed."""
        self._subject = {"paths": given, "baseline": baseline}
        self._rules, self._gate = rules, gate
        self._texts = Texts()
        self._store = Store()
        self._store.attach()
        # Each run's id, name and path, and what is shown of it.
        self._runs: dict[tuple[str, str, Path], JsonObject] = {}
        self._outcomes: list[TrialOutcome] = []
        self._has_trials = False

    def add(self, run: AnalysedRun, baseline: AnalysedRun | None = None) -> None:
        header, footer, texts = run.cassette.header, run.cassette.footer, self._texts
        started = run.started_at()
        shown = self._runs[run.id, run.name, run.path] = {
            "name": run.name,
            "path": str(run.path),
            "mode": header.mode,
            "started_at": started and f"{started:%Y-%m-%d %H:%M} UTC",
            "tags": [f"{key}={value}" for key, value in header.tags.items()],
            "exit_code": footer and footer.exit_code,
            "is_cut_off": footer is None,
            "steps": list(steps(run, texts)),
            "turns": turns(run, texts),
            "mocks": mocks(footer.mocks, texts) if footer else [],
        }
        if baseline:
            diff = diff_runs(run.name, baseline, run, self._rules)
            shown["diff"] = side_by_side(diff, baseline, run, self._gate, texts)
        if footer and (trial := footer.trial):
            self._has_trials = True
            shown |= {"stdout": texts.add(trial.stdout), "stderr": texts.add(trial.stderr)}
        # Among a suite's results, a run that was cut off counts against it.
        if footer is None or footer.trial:
            self._outcomes.append(TrialOutcome.of(run))
        self._store.add(run)

    def finish(self, missing: Sequence[str] = ()) -> JsonObject:
        """`missing` names the baseline's cassettes that have no run."""
        self._store.flush()
        database = Database(self._store, self._runs)
        figures = {row["run_id"]: _figures(row) for row in metrics.metrics(database).objects()}
        outcomes = self._outcomes if self._has_trials else []
        trials = {each.path: self._trial(each) for each in outcomes}
        names = {path: name for _, name, path in self._runs}
        return self._subject | {
            "metrics": _figures(metrics.group_metrics(database, []).objects()[0]),
            "tools": metrics.tool_metrics(database).objects(),
            "matrix": matrix(Results(outcomes), names) if outcomes else None,
            "missing": missing,
            "runs": [
                shown | {"metrics": figures[run_id], "trial": trials.get(path)}
                for (run_id, _, path), shown in self._runs.items()
            ],
            "texts": list(self._texts),
        }

    def _trial(self, outcome: TrialOutcome) -> JsonObject:
        fields = ("scenario", "agent", "model", "repeat", "verdict", "is_stale")
        checks = [
            structs.asdict(check) | {"message": self._texts.add(check.message)}
            for check in outcome.checks
        ]
        return {name: getattr(outcome, name) for name in fields} | {"checks": checks}


def _figures(row: JsonObject) -> JsonObject:
    return {name: row[name] for name in _FIGURES}
