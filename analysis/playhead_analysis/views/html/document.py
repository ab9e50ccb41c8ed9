"""Gathers all that a report shows, as JSON. Runs are added one at a time, and none is kept."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from playhead_analysis.checks.verdicts import worst
from playhead_analysis.db import metrics
from playhead_analysis.db.database import Database
from playhead_analysis.db.store import Store
from playhead_analysis.diff.comparison import diff_runs
from playhead_analysis.diff.gate import DiffGate
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.results.outcome import CaseKey, TrialOutcome
from playhead_analysis.results.tally import Rates, Results, passes
from playhead_analysis.run import AnalysedRun
from playhead_analysis.views.html.page import Texts
from playhead_analysis.views.html.run_data import steps, turns
from playhead_analysis.views.html.side_by_side import mocks, side_by_side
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
        """Start a report. `given` and `baseline` are the paths as the user typed them."""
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
        """Return the report's data. `missing` names the baseline's cassettes that have no run."""
        self._store.flush()
        database = Database(self._store, self._runs)
        figures = {row["run_id"]: _figures(row) for row in metrics.metrics(database).objects()}
        outcomes = self._outcomes if self._has_trials else []
        trials = {each.path: self._trial(each) for each in outcomes}
        names = {path: name for _, name, path in self._runs}
        return self._subject | {
            "metrics": _figures(metrics.group_metrics(database, []).objects()[0]),
            "tools": metrics.tool_metrics(database).objects(),
            "matrix": _matrix(Results(outcomes), names) if outcomes else None,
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


def _matrix(results: Results, names: Mapping[Path, str]) -> JsonObject:
    """Lay out results with a row for each scenario, and a column for each agent and model."""

    def cell(trials: Sequence[TrialOutcome]) -> JsonObject:
        verdict = worst(each.verdict for each in trials)
        return {
            "verdict": verdict,
            "passed": passes(trials),
            "trials": len(trials),
            "is_stale": any(each.is_stale for each in trials),
            "run": next(names[each.path] for each in trials if each.verdict is verdict),
        }

    rates = {(it.agent, it.model or ""): _rates(it) for it in results.rates if it.scenario is None}
    return {
        "ks": results.ks,
        "columns": [
            {"agent": agent, "model": model, "rates": rates.get((agent, model))} | cell(trials)
            for (agent, model), trials in results.matrix.items()
        ],
        "rows": [
            {
                "scenario": scenario,
                "cells": [
                    cell(trials)
                    if (trials := results.cases.get(CaseKey(scenario, *pair)))
                    else None
                    for pair in results.matrix
                ],
            }
            for scenario in dict.fromkeys(case.scenario for case in results.cases)
        ],
    }


def _rates(rates: Rates) -> JsonObject:
    return {
        "trials": rates.trials,
        "passed": rates.passed,
        "interval": [rates.wilson_low, rates.wilson_high],
        "pass_at_k": rates.pass_at_k,
        "pass_hat_k": rates.pass_hat_k,
    }
