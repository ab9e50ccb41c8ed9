"""Verdicts as JUnit XML: a suite for each run, and a case for each assertion."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from xml.etree import ElementTree

from playhead_analysis.checks.report import explained
from playhead_analysis.checks.verdicts import Status, Verdict
from playhead_core.words import printable

# JUnit has no inconclusive, and a skip would show green beside an exit code that is not 0.
_ELEMENTS = {Status.FAIL: "failure", Status.INCONCLUSIVE: "error", Status.INFRA_ERROR: "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_XML = re.compile(r"[\ufffe\uffff]")


def junit(verdicts: Sequence[Verdict]) -> bytes:
    root = ElementTree.Element("testsuites", _counts(verdicts), name="playhead check")
    for (_, name), group in groupby(verdicts, lambda each: (each.run_id, each.name)):
        of_run = list(group)
        suite = ElementTree.SubElement(root, "testsuite", _counts(of_run), name=_text(name))
        for each in of_run:
            case = ElementTree.SubElement(
                suite, "testcase", classname=_text(name), name=_text(each.assertion)
            )
            detail = ElementTree.SubElement(case, _element(each) or "system-out")
            detail.text = _text(f"{each.verdict}: {explained(each)}")
            if _element(each):
                detail.set("message", detail.text)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True).encode() + b"\n"


def _element(verdict: Verdict) -> str | None:
    element = _ELEMENTS.get(verdict.verdict)
    return "skipped" if element and not verdict.required else element


def _counts(verdicts: Sequence[Verdict]) -> dict[str, str]:
    found = Counter(map(_element, verdicts))
    return {"tests": str(len(verdicts))} | {key: str(found[tag]) for key, tag in _COUNTS.items()}


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text))
