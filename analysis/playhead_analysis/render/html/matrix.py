"""A suite's results as a grid: a row for each scenario, a column for each agent and model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from playhead_analysis.checks.verdicts import worst
from playhead_analysis.results.outcome import CaseKey, TrialOutcome
from playhead_analysis.results.tally import Rates, Results, passes
from playhead_core.jsonvalue import JsonObject


def matrix(results: Results, names: Mapping[Path, str]) -> JsonObject:
    """`names` are those of the runs."""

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
