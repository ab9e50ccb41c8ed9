"""Verdicts as JUnit XML: a suite for each run, and a case for each assertion."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple
from xml.etree import ElementTree

from playhead_analysis.checks.report import Decided, explained
from playhead_analysis.checks.verdicts import Status, Verdict
from playhead_core.words import printable

# JUnit has no inconclusive, and a skip would show green beside an exit code that is not 0.
_ELEMENTS = {Status.FAIL: "failure", Status.INCONCLUSIVE: "error", Status.INFRA_ERROR: "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_XML = re.compile(r"[\ufffe\uffff]")


class JUnitSuite(NamedTuple):
    name: str
    checks: Sequence[Decided]
    duration_ms: float | None = None
    # What to add to a check that did not pass.
    advice: str = ""


def junit(verdicts: Sequence[Verdict]) -> bytes:
    runs = groupby(verdicts, lambda each: (each.run_id, each.name))
    return document("playhead check", [JUnitSuite(name, list(group)) for (_, name), group in runs])


def document(title: str, suites: Sequence[JUnitSuite]) -> bytes:
    everything = [each for suite in suites for each in suite.checks]
    root = ElementTree.Element("testsuites", _counts(everything), name=title)
    for name, checks, duration_ms, advice in suites:
        suite = ElementTree.SubElement(root, "testsuite", _counts(checks), name=_text(name))
        if duration_ms is not None:
            suite.set("time", f"{duration_ms / 1000:.3f}")
        for each in checks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=_text(name), name=_text(each.assertion)
            )
            detail = ElementTree.SubElement(case, _element(each) or "system-out")
            detail.text = _text(f"{each.verdict}: {explained(each)}")
            if _element(each):
                detail.set("message", detail.text)
                detail.text += _text(f"\n{advice}".rstrip())
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True).encode() + b"\n"


def _element(verdict: Decided) -> str | None:
    element = _ELEMENTS.get(verdict.verdict)
    return "skipped" if element and not verdict.required else element


def _counts(verdicts: Sequence[Decided]) -> dict[str, str]:
    found = Counter(map(_element, verdicts))
    return {"tests": str(len(verdicts))} | {key: str(found[tag]) for key, tag in _COUNTS.items()}


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text))
