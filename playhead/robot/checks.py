"""Defines the keywords that decide checks on the current run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from playhead.checks.context import WorkspaceFiles
from playhead.robot import check_keywords
from playhead.robot.arguments import container, dictionary, texts, tool_arguments
from playhead.robot.check_keywords import CHECK_KEYWORDS, CheckKeyword
from playhead.robot.robot_api import conclude, dotted, keyword
from playhead.robot.state import Keywords
from playhead_analysis.checks.report import explained, report
from playhead_analysis.checks.verdicts import Verdict, overall
from playhead_analysis.render.rows import Format, Screen
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, JsonObject, mapping
from playhead_core.words import did_you_mean


class CheckKeywords(Keywords):
    @keyword("Rules Should Pass", "checks")
    def rules_should_pass(self, rules: Any) -> None:
        """Decides a rules file, an assertion or a list of them, as ``playhead check`` does.

        ``rules`` is a path, a dictionary, a list or JSON. Every required assertion must pass.

        | Rules Should Pass    ${CURDIR}/rules.yaml
        """
        found = self._verdicts(container(rules))
        conclude(overall(found), report(found, Format.TABLE, Screen()).rstrip())

    @keyword("Get Verdicts", "checks")
    def get_verdicts(self, rules: Any) -> Any:
        """As `Rules Should Pass`, but returns each ``verdict``, ``message`` and ``evidence``."""
        return dotted(msgspec.to_builtins(self._verdicts(container(rules))))

    @keyword("Declare Tool", "checks")
    def declare_tool(
        self,
        tool: str,
        *,
        state_changing: bool | None = None,
        destructive: bool | None = None,
        idempotent: bool | None = None,
        consent_phrases: list[str] | str | None = None,
        success_phrases: list[str] | str | None = None,
        error_phrases: list[str] | str | None = None,
    ) -> None:
        """Tells the checks of risky tools what the traffic does not, as ``tools`` in a rules file.

        ``tool`` is a name or a glob. It holds for the test, or from a suite's setup for the suite.
        A rules file has only its own declarations.

        | Declare Tool    delete_*    destructive=True    consent_phrases=["yes", "go ahead"]
        """
        facts = {
            "state_changing": state_changing,
            "destructive": destructive,
            "idempotent": idempotent,
            "consent_phrases": texts(consent_phrases),
            "success_phrases": texts(success_phrases),
            "error_phrases": texts(error_phrases),
        }
        self._state.scope.declared[tool] = {
            key: value for key, value in facts.items() if value is not None
        }

    def _verdicts(self, rules: Any) -> list[Verdict]:
        state = self._state
        state.raise_any_miss()
        if isinstance(rules, Mapping) and "assertions" not in rules:
            rules = [rules]
        if isinstance(rules, list):
            rules = {"assertions": rules, "tools": state.suite.declared | state.test.declared}
        folder, before = state.test.workspace or WorkspaceFiles(Path())
        listed = None if before is None else [*map(str, before)]
        decided = state.run._decide(rules, folder, before=listed)
        return msgspec.convert(decided["verdicts"], list[Verdict])

    def _check(self, named: CheckKeyword, given: dict[str, Any]) -> None:
        of_tool = given.pop(check_keywords.OF_TOOL, {})
        assertion = {"kind": named.kind, **named.fixed}
        for key, field in check_keywords.keys_of(named).items():
            if f"*{key}" in named.positional:
                cells = given.get(key, ())
                is_calls = key in check_keywords.OF_CALLS
                assertion[key] = [*map(self._listed_call, cells)] if is_calls else [*cells]
            elif (value := given.get(key)) is not None:
                assertion[key] = texts(value) if check_keywords.is_list(field) else value
        [verdict] = self._verdicts([self._with_types(assertion, of_tool)])
        conclude(verdict.verdict, explained(verdict))

    def _listed_call(self, cell: Any) -> Json:
        if isinstance(cell, str):
            return dictionary(cell, "a call") if cell.startswith("{") else cell
        return self._with_types(dictionary(cell, "a call"), {})

    def _with_types(self, pattern: JsonObject, named: Mapping[str, Any]) -> JsonObject:
        """Convert the arguments in a call pattern to the types of the tool's recorded schema."""
        if not (named or "arguments" in pattern):
            return pattern
        tool, run = pattern.get("tool"), self._state.run
        schemas = [
            mapping(each["schema"])
            for each in run._ask("tools")["tools"]
            if tool in (each["tool"], each["offered_as"])
            and pattern.get("server") in (None, each["server"])
        ]
        known = {name for each in schemas for name in mapping(each.get("properties"))}
        sent = {name for call in run.tool_calls for name in mapping(call.arguments)}
        # Otherwise a misspelt argument would let a check that forbids a call pass.
        if known and (unknown := [name for name in named if name not in known | sent]):
            hint = did_you_mean(unknown[0], [*known, "server", "min_count", "max_count"])
            raise PlayheadError(f"{tool} has no argument {unknown[0]!r}{hint}")
        schema = {**schemas[0], "anyOf": schemas} if schemas else None
        return pattern | {"arguments": tool_arguments(pattern.get("arguments"), named, schema)}


def _keyword_for(named: CheckKeyword) -> Callable[..., None]:
    signature = check_keywords.signature(named)

    def check(self: CheckKeywords, /, *arguments: Any, **options: Any) -> None:
        self._check(named, signature.bind(self, *arguments, **options).arguments)

    check.__doc__ = check_keywords.documentation(named)
    check.__annotations__ = {
        name: each.annotation for name, each in signature.parameters.items() if name != "self"
    }
    vars(check)["__signature__"] = signature
    return keyword(named.name, "checks")(check)


for _named in CHECK_KEYWORDS:
    setattr(CheckKeywords, _named.name.lower().replace(" ", "_"), _keyword_for(_named))
