"""Results in each format."""

from pathlib import Path

import msgspec

from playhead_analysis.checks.junit import JUnitSuite, document
from playhead_analysis.checks.report import explained
from playhead_analysis.checks.verdicts import worst
from playhead_analysis.render import formats
from playhead_analysis.render.cells import as_json
from playhead_analysis.render.rows import Format, Rows, Screen
from playhead_analysis.results.outcome import TrialOutcome
from playhead_analysis.results.pages import as_page, for_terminal
from playhead_analysis.results.problems import causes, show_command
from playhead_analysis.results.tally import Results, passes
from playhead_core.files import replacing
from playhead_core.trial import Checked, Status

_FILES = {"results.json": Format.JSON, "results.md": Format.MARKDOWN, "results.csv": Format.CSV}
# What JSON and CSV give of each trial. Spelt out, since programs read them.
_COLUMNS = (
    *("scenario", "agent", "model", "repeat", "fingerprint", "verdict", "is_live", "is_stale"),
    *("started_at", "duration_ms", "exchanges", "input_tokens", "output_tokens", "cost_usd"),
)


def render(results: Results, format: Format, screen: Screen) -> str:
    match format:
        case Format.TABLE:
            return for_terminal(results, screen)
        case Format.MARKDOWN:
            return as_page(results)
        case Format.JSON:
            return as_json(msgspec.to_builtins(_data(results), enc_hook=str), indent=2) + "\n"
        case Format.CSV:
            return formats.render(_rows(results), format, screen)


def junit(results: Results) -> bytes:
    suites = [
        JUnitSuite(
            results.label(each),
            _accounting_for_verdict(each),
            each.duration_ms,
            results.remedy if each.is_stale else show_command(each),
        )
        for each in results.outcomes
    ]
    return document("playhead test", suites)


def write_all(results: Results, folder: Path) -> None:
    contents = {name: render(results, format, Screen()).encode() for name, format in _FILES.items()}
    for name, content in (contents | {"results.xml": junit(results)}).items():
        with replacing(folder / name) as file:
            file.write(content)


def _data(results: Results) -> dict[str, object]:
    return {
        "verdict": results.verdict,
        "exit_code": results.exit_code,
        "counts": {status: results.counts[status] for status in Status},
        "pass_rate": results.pass_rate,
        "min_pass_rate": results.min_pass_rate,
        "matrix": [
            {"agent": agent, "model": model or None, "trials": len(some), "passed": passes(some)}
            for (agent, model), some in results.matrix.items()
        ],
        "statistics": results.rates,
        "trials": [
            {name: getattr(each, name) for name in (*_COLUMNS, "path", "checks")}
            for each in results.outcomes
        ],
    }


def _rows(results: Results) -> Rows:
    values = [
        (
            *(getattr(each, name) for name in _COLUMNS),
            "; ".join(f"{check.assertion}: {explained(check)}" for check in causes(each)),
            str(each.path),
        )
        for each in results.outcomes
    ]
    return Rows([*_COLUMNS, "why", "path"], values)


def _accounting_for_verdict(outcome: TrialOutcome) -> list[Checked]:
    """Readers of JUnit see only checks, and would take a trial without any for no trial."""
    shown = worst(each.verdict for each in outcome.checks if each.required)
    if outcome.checks and shown is outcome.verdict:
        return outcome.checks
    whole = Checked(
        assertion="(the trial)",
        kind="run",
        required=True,
        verdict=outcome.verdict,
        message="no check says more",
    )
    return [*outcome.checks, whole]
