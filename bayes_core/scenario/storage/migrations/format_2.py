"""Migration of format 2, which had no log, and whose reader gave different tables for some files."""

import re
import secrets
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from bayes_core import limits
from bayes_core.data.row_filters import Filter
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formula.cases import Case
from bayes_core.io.file_bytes import decompress_file
from bayes_core.io.formats.r_data import is_r_data
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.types.column_values import format_level
from bayes_core.scenario.edits import column_renaming, prior_archive, row_edits
from bayes_core.scenario.edits.row_edits import ScenarioUpdate
from bayes_core.scenario.edits.table_matching import adapt_to_table
from bayes_core.scenario.prior_log.log_schema import PriorLog
from bayes_core.scenario.prior_log.log_updates import start_log
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.analysis_settings import AnalysisSettings
from bayes_core.scenario.schema.data_source import Source

_MAX_LISTED_CHANGES = 6
# Format 2 read the same columns as text or as other numbers, or refused the file.
CHANGED_KINDS = (
    "duration",
    "stray duration?",
    "periods",
    "shared label",
    "clock change",
    "declared category",
    "single precision",
    "long integers",
    "normalized",
    "64-bit integers",
)
# Format 2 read these as dates, and any other date format as plain numbers. R and Parquet name none.
_FORMAT_2_DATE_FORMATS = re.compile(
    r"|%t[cd]|%d|%tdD_m_Y|%tdCCYY-NN-DD|(?:[AEJS]?DATE|DATETIME|YMDHMS|WEEKDAT[EX]|DATEAMPM|MDYAMPM|B8601DN"
    r"|(?:DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(?:[BE]|IS)8601D[AT])\d*\.?\d*"
)


def migrate_document(document: dict[str, Any]) -> None:
    """Change the document to format 3 in place.

    Its `saw_responses` covered only the interview, so it is inconclusive once responses were shown.
    """
    scenario = document["scenario"]
    if scenario["source"].get("digest"):
        scenario["source"]["from_format_2"] = True
    is_blind = scenario.get("hide_responses") or scenario["source"].get("ranges")
    for settings in (scenario, *scenario.get("set_aside", ())):
        reveal_times = settings.get("study", {}).get("revealed", ())
        # An archived prior does not record whether its responses were visible.
        if reveal_times or settings is not scenario or not is_blind:
            settings["log"] = {
                "entries": [
                    {"time": time, "kind": "reveal", "responses_seen": True} for time in reveal_times
                ],
                "is_incomplete": True,
                "responses_shown": bool(reveal_times) or settings is scenario,
                "settings_saw_responses": None
                if settings.get("experts") or settings.get("robust")
                else False,
            }


def migrate_history(history: Sequence[Scenario]) -> list[Scenario]:
    """Return the undo history that a browser kept, with one log for the steps of each study."""
    log_ids = {prior_archive.get_study_key(step): secrets.token_hex(4) for step in history}
    shown_study_keys = {prior_archive.get_study_key(step) for step in history if not step.is_blind}

    def migrate_step(step: Scenario) -> Scenario:
        study_key = prior_archive.get_study_key(step)
        if study_key in shown_study_keys and not step.log.responses_shown:
            # Format 2 did not count responses that were visible before they were hidden.
            step = start_log(step.replace(log=PriorLog(is_incomplete=True, responses_shown=True)))
        return step.replace(log=step.log.replace(id=log_ids[study_key]))

    return list(map(migrate_step, history))


def is_read_differently(old: Source, new: Source) -> bool:
    """Return whether `new` is the file of `old`, and the current reader gave a different table.

    The digests alone are inconclusive, since a link omits the options of columns that its model does not use.
    """
    is_same_file = old.from_format_2 and old.fingerprint == new.fingerprint
    return is_same_file and old.data_digest != new.digest and bool(_find_changes(new))


def adopt_reading(scenario: Scenario, source: Source) -> ScenarioUpdate:
    """Return the scenario on `source`, a new reading of its file, with notes on what changed."""
    changes = _find_changes(source)
    listed_changes = tuple(
        issue.mask_values() if scenario.hide_responses else issue for issue in changes[:_MAX_LISTED_CHANGES]
    )
    old, findings = archive_rescaled_values(scenario, source)
    # Of an R file's columns with one name, format 2 kept the last.
    last_names = {issue.cells[0]: issue.column for issue in changes if issue.kind == "renamed"}
    new = _shorten_decimals(column_renaming.rename_columns(old.replace(source=source), last_names))
    if last_names:
        findings.append(Finding.from_values("matched", pairs=tuple(last_names.items())))
    if not new.unmatched:
        for match_names in (column_renaming.match_column_spellings, column_renaming.match_level_spellings):
            new, match_findings = match_names(new)
            findings += match_findings
    new = _archive_stale_filters(new, partial(_has_absent_level, source, changes))[0]
    new, adaptation_findings = adapt_to_table(old, new)
    findings = [
        finding for finding in (*findings, *adaptation_findings) if finding.kind != "filters set aside"
    ]
    if filters := [
        str(row_filter)
        for row_filter in new.set_aside_filters
        if row_filter not in scenario.set_aside_filters
    ]:
        findings.append(Finding.from_values("filters set aside", filters=tuple(filters)))
    with suppress(InputError):  # The table may have an unresolved reading issue.
        unknown = column_renaming.find_unknown_levels(new).items()
        findings += [
            Finding.from_values("level gone", [name], guesses, level=level)
            for (name, level), guesses in unknown
        ]
    return new, [Finding.from_values("read again", file=source.name, changes=listed_changes), *findings]


def archive_rescaled_values(scenario: Scenario, source: Source) -> ScenarioUpdate:
    """Return the scenario without the numbers that format 2 stated in a unit which `source` no longer has.

    A number in a case becomes text, so that it is retained but unused until it is entered again.
    """
    issues = source.account.findings if scenario.source.from_format_2 else ()
    if not (columns := {issue.column for issue in issues if _is_unit_change(issue)}):
        return scenario, []
    entries = []
    for entry in scenario.set_aside:
        if entry.title == scenario.source.title:
            converted = _stringify_numbers(prior_archive.restore_entry(scenario, entry), columns)
            entry = entry.replace(**converted.get_parts(AnalysisSettings))
        entries.append(entry)
    new = _stringify_numbers(scenario, columns).replace(set_aside=entries)
    new, findings = _archive_stale_filters(new, lambda row_filter: row_filter.column in columns)
    if prior_archive.get_response_column(new) in columns and new.has_user_content:
        return prior_archive.archive_and_clear_prior(new, new), [
            *findings,
            Finding.from_values("set aside", [prior_archive.get_response_column(new)]),
        ]
    return new, findings


def _archive_stale_filters(scenario: Scenario, is_stale: Callable[[Filter], bool]) -> ScenarioUpdate:
    """Archive the stale filters of the scenario and of its pinned fit."""
    filters = list(scenario.filters)
    if pinned := scenario.pinned:
        filters += [row_filter for row_filter in pinned.filters if row_filter not in filters]
        pinned = pinned.replace(
            filters=[row_filter for row_filter in pinned.filters if not is_stale(row_filter)]
        )
    return row_edits.archive_filters(scenario.replace(pinned=pinned), list(filter(is_stale, filters)))


def _find_changes(source: Source) -> list[ReadIssue]:
    """Return the reading issues that mark a difference from the reader of format 2."""

    @cache
    def is_r_file() -> bool:
        return is_r_data(decompress_file(source.load().file or b""))

    def is_change(issue: ReadIssue) -> bool:
        if issue.kind == "stray?":
            return any(cell.lower().startswith("0x") for cell in issue.cells)
        if issue.kind in ("renamed", "declared missing"):
            return is_r_file()
        return issue.kind in CHANGED_KINDS or _is_unit_change(issue)

    return list(filter(is_change, source.account.findings))


def _is_unit_change(issue: ReadIssue) -> bool:
    if issue.kind == "declared dates":
        return not _FORMAT_2_DATE_FORMATS.fullmatch(issue.cells[0])
    return issue.kind in ("duration", "periods")


def _stringify_numbers(scenario: Scenario, columns: Collection[str]) -> Scenario:
    def stringify_case(case: Case) -> Case:
        return {
            name: format_level(value) if name in columns and isinstance(value, float) else value
            for name, value in case.items()
        }

    return _map_all_cases(scenario, stringify_case)


def _map_all_cases(scenario: Scenario, change: Callable[[Case], Case]) -> Scenario:
    return column_renaming.map_reference_fit(
        column_renaming.map_cases(scenario, change), lambda pin: column_renaming.map_cases(pin, change)
    )


def _shorten_decimals(scenario: Scenario) -> Scenario:
    """Return the scenario with 0.20000000298023224 as 0.2, in the columns of single precision."""
    table = scenario.source.load().table
    recodings = {}
    for name in (
        issue.column for issue in scenario.source.account.findings if issue.kind == "single precision"
    ):
        if name in table and table[name].dtype == float:
            values = table[name].dropna().unique()[: limits.MAX_DESIGN_COLUMNS].tolist()
            recodings[name] = {
                format_level(float(np.float32(value))): format_level(value) for value in values
            }

    def shorten_value(name: str, value: float | str | None) -> float | str | None:
        is_float32 = isinstance(value, float) and abs(value) < 2**23 and float(np.float32(value)) == value
        return float(str(np.float32(value))) if name in recodings and is_float32 else value

    filters = [
        row_filter.replace(
            low=shorten_value(row_filter.column, row_filter.low),
            high=shorten_value(row_filter.column, row_filter.high),
        )
        for row_filter in scenario.filters
    ]
    scenario = _map_all_cases(
        scenario, lambda case: {column: shorten_value(column, value) for column, value in case.items()}
    )
    return column_renaming.recode_levels(scenario.replace(filters=filters), recodings)


def _has_absent_level(source: Source, changes: list[ReadIssue], row_filter: Filter) -> bool:
    """Return whether `row_filter` names a level that a changed column no longer has.

    Such a filter is still valid for the table, but would select different rows.
    """
    table = source.load().table
    is_changed = any(change.column == row_filter.column for change in changes)
    if not is_changed or not (filter_levels := {*row_filter.only, *row_filter.without}):
        return False
    return not filter_levels <= set(map(format_level, table[row_filter.column].dropna().unique()))
