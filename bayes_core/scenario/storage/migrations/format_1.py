"""Migration of format 1, which stored no reading options or elicited values, and read dates as text."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formula.formula_parser import parse_formula
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ReadingOptions
from bayes_core.io.types.column_values import infer_column_type
from bayes_core.scenario.edits.judgement_inference import infer_judgements
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.storage.migrations.format_2 import CHANGED_KINDS

SOURCE_MARKER = "from_format_1"
_MAX_ATTEMPTS = 32
_MAX_TOTAL_READ_BYTES = 500_000_000
# These issue kinds mark steps that the reader of format 1 lacked or performed differently.
_NEW_ISSUE_KINDS = (
    "summary",
    "repeated header",
    "descriptions",
    "hidden sheet",
    "merged",
    "missing",
    "codes",
)


def migrate_document(document: dict[str, Any]) -> None:
    """Change the document to format 2 in place. Its text, dates included, stays text."""
    source = document["scenario"]["source"]
    if source.get("digest"):
        source[SOURCE_MARKER] = True
    text_columns = {
        column["name"]: {"type": "text"} for column in document.get("table", []) if column["kind"] == "text"
    }
    document["reading"] = {"findings": [], "used": {"columns": text_columns}}


def migrate_scenario(scenario: Scenario) -> Scenario:
    """Return the scenario with the largest realistic value, which format 1 did not store."""
    return infer_judgements(scenario)


def is_source_marked(source: Source) -> bool:
    """Return whether the reader of format 1 gave this table."""
    return source.from_format_1


def reopen_source(scenario: Scenario, file: bytes, name: str) -> tuple[Source, list[Finding]]:
    """Read `file` with options that reproduce the scenario's digest, which is all that format 1 stored.

    If no options do and the file is meant to be that table, a finding lists how it is read differently.
    """
    old = scenario.source
    default_source = Source.read(file, name)
    max_attempts = min(_MAX_ATTEMPTS, max(_MAX_TOTAL_READ_BYTES // len(file), 2))
    for source in itertools.islice(_generate_candidate_sources(default_source), max_attempts):
        legacy_source = _with_text_columns(source, source.load().names)
        if legacy_source.digest == old.digest:
            return _with_text_columns(source, _get_formula_predictors(scenario, source)), []
    if not old.is_pending and old.name != name:
        return default_source, []
    source = _with_text_columns(default_source, _get_formula_predictors(scenario, default_source))
    kinds = (*_NEW_ISSUE_KINDS, *CHANGED_KINDS)
    changes = [issue for issue in source.account.findings if issue.kind in kinds or issue.is_unresolved]
    listed_changes = [issue.mask_values() if scenario.hide_responses else issue for issue in changes[:6]]
    return source, [Finding.from_values("reads differently", file=old.name, changes=tuple(listed_changes))]


def _generate_candidate_sources(default_source: Source) -> Iterator[Source]:
    """Yield each sheet under each combination of the issue resolutions that format 1 offered."""
    for sheet in dict.fromkeys([default_source.options.sheet, *default_source.load().reading.sheets]):
        with suppress(InputError):
            source = (
                default_source
                if sheet == default_source.options.sheet
                else default_source.reread(ReadingOptions(sheet=sheet))
            )
            yield source
            issues = source.account.questions
            for resolutions in itertools.product(*map(_get_legacy_resolutions, issues)) if issues else ():
                options = source.options
                for issue, resolution in zip(issues, resolutions, strict=True):
                    if issue.column:
                        options = options.with_column(issue.column, **resolution)
                    else:
                        options = options.replace(**resolution)
                yield source.reread(options)


def _get_legacy_resolutions(issue: ReadIssue) -> list[dict[str, object]]:
    if not issue.column:
        return [{"drop": issue.lines}, {"keep": issue.lines}]
    if issue.kind in ("decimal?", "choices?"):
        return [{"decimal": "."}, {"decimal": ","}]
    if issue.kind in ("day first?", "stray date?", "formula?"):
        return [{"type": "text"}]
    return [{"missing": issue.cells}, {"type": "text"}]


def _get_formula_predictors(scenario: Scenario, source: Source) -> list[str]:
    with suppress(InputError):
        return list(parse_formula(scenario.formula, source.load().names).predictors)
    return []


def _with_text_columns(source: Source, names: list[str]) -> Source:
    """Return `source` with the dates and ordered categories among `names` as plain text, as in format 1."""
    table, options = source.load().table, source.options
    unresolved = {
        issue.column for issue in source.account.questions if issue.kind in ("day first?", "stray date?")
    }
    for name in names:
        if name in table and (name in unresolved or _is_text_in_format_1(table[name])):
            options = options.with_column(name, type="text")
    return source if options == source.options else source.reread(options)


def _is_text_in_format_1(column: pd.Series) -> bool:
    return infer_column_type(column) == "date" or isinstance(column.dtype, pd.CategoricalDtype)
