"""Removal of confidential content from a scenario for a link, a course or an expert's file."""

from contextlib import suppress

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.formula.formula_parser import parse_formula
from bayes_core.io.read_report import ReadReport, ReadResult
from bayes_core.io.unresolved_issues import recover_report
from bayes_core.scenario.edits import prior_archive
from bayes_core.scenario.name_matching import find_similar_columns
from bayes_core.scenario.prior_log.log_schema import PriorLog
from bayes_core.scenario.prior_log.log_updates import refresh_summaries, sync_log
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import LoadedTable, Source
from bayes_core.scenario.secondary_tables import match_columns


def redact_for_link(scenario: Scenario) -> Scenario:
    """Return a copy without secondary tables, archives, log entries or cell values that it does not need.

    Links reach server logs, so they must disclose as little as possible.
    """
    scenario = without_log_entries(scenario).replace(respondent="", table_settings=(), set_aside_filters=())
    source = scenario.source
    required_columns: list[str] = []
    if not (source.options.columns or scenario.other_tables or scenario.set_aside):
        return scenario
    for settings in scenario.fitted_models:
        with suppress(InputError):
            names = source.rows.names if source.rows else list(source.options.columns)
            formula = parse_formula(settings.formula, names, allow_unknown_columns=True)
            required_columns += [*formula.predictors, *settings.row_columns, formula.response.column]
    if scenario.hide_responses:
        required_columns = [
            name for name in required_columns if name != prior_archive.get_response_column(scenario)
        ]
    source = source.replace(options=source.options.redact_other_columns(required_columns))
    return scenario.replace(source=source, set_aside=(), **dict.fromkeys(scenario.other_tables))


def without_log_entries(scenario: Scenario) -> Scenario:
    """Return a copy whose logs say only whether each person had seen the responses."""
    scenario = refresh_summaries(sync_log(scenario))
    archive = [
        entry.replace(log=entry.log.summarize(), study=entry.study.replace(revealed=()))
        for entry in scenario.set_aside
    ]
    return scenario.replace(log=scenario.log.summarize(), set_aside=archive).with_study(revealed=())


def redact_for_course(scenario: Scenario) -> Scenario:
    """Return a copy that any visitor may receive, with no log entries and no hidden responses."""
    if scenario.hide_responses:
        return without_responses(scenario).replace(lessons=scenario.lessons)
    return without_log_entries(scenario)


def get_visible_columns(scenario: Scenario) -> set[str] | None:
    """Return the columns whose values the app shows. None means all columns of a table that is not loaded."""
    if not scenario.hide_responses:
        return None if scenario.source.is_pending else set(scenario.source.load().names)
    names = () if scenario.source.is_pending else scenario.source.load().names
    with suppress(InputError):
        return {
            *parse_formula(scenario.formula, names, allow_unknown_columns=True).predictors,
            *scenario.row_columns,
        }
    return set()


def enforce_hidden_columns(scenario: Scenario, responses: set[str]) -> Scenario:
    """Return the scenario with `responses` hidden. Raises InputError if its model would show one."""
    responses = responses.difference(["", prior_archive.get_response_column(scenario)])
    hidden = scenario.replace(hide_responses=True) if not scenario.hide_responses else scenario
    if scenario.source.ranges:
        return hidden
    if not scenario.source.is_pending:
        responses &= set(scenario.source.load().names)
    if exposed := responses & (get_visible_columns(hidden) or set()):
        raise InputError(
            f"The model has the hidden {format_quoted_list(sorted(exposed))} as a predictor. Reveal it first."
        )
    return (
        hidden
        if responses == set(hidden.hidden_columns)
        else hidden.replace(hidden_columns=sorted(responses))
    )


def has_hidden_responses(scenario: Scenario) -> bool:
    """Return whether the responses are hidden, but a saved scenario file would disclose them."""
    if not scenario.hide_responses or scenario.source.is_partial:
        return scenario.hide_responses and scenario.test_rows is not None
    table = scenario.source.load().table
    names = find_similar_columns(prior_archive.get_response_column(scenario), table.columns)
    return not names or bool(table[names].count().any())


def without_responses(scenario: Scenario) -> Scenario:
    """Return a copy with hidden responses, whose table has values only for the model's predictors.

    Any other column may disclose the response. Raises InputError if the formula is invalid for the data.
    """
    hidden = without_log_entries(scenario.replace(set_aside=())).replace(
        hide_responses=True, test_rows=None, lessons=(), table_settings=(), set_aside_filters=()
    )
    if not any(judgements.has_judgements for judgements in hidden.all_judgements):
        hidden = hidden.replace(log=PriorLog())  # This copy's recipient has seen no responses.
    source, cases = hidden.source, hidden.uploaded_cases
    if source.is_pending:
        return redact_for_link(hidden)
    formula = str(hidden.parsed_formula)
    predictors = hidden.data.design.predictors
    response = hidden.data.response.column
    if cases and cases.rows:
        responses = [response, *hidden.hidden_columns]
        matches = match_columns(hidden, cases.rows.names)
        response_columns = [
            name for column in responses for name in find_similar_columns(column, cases.rows.names)
        ]
        response_columns += [name for name, match in matches.items() if match in responses]
        hidden = hidden.replace(
            uploaded_cases=_select_columns(
                cases, [name for name in cases.rows.names if name not in response_columns]
            )
        )
    if not source.rows:
        return hidden
    # Weight and filter columns that are not predictors are dropped, so the rows they exclude are emptied.
    row_indices = hidden.data.row_indices if set(hidden.row_columns) - set(predictors) else None
    source = _select_columns(source, predictors, response, row_indices).replace(
        whole_digest=source.whole_digest or source.digest
    )
    return hidden.replace(source=source, formula=formula)


def _select_columns(
    source: Source, names: list[str], empty_column: str | None = None, row_indices: Array | None = None
) -> Source:
    """Return `source` with only the columns `names`, and an `empty_column` of missing values.

    Rows outside `row_indices` are emptied. The reader's findings quote the file, so only the unresolved
    issues about `names` are retained.
    """
    full_table = source.load().table
    if row_indices is not None:
        full_table = full_table[names].iloc[row_indices].reindex(full_table.index)
    table = pd.DataFrame(full_table[names].assign(**({empty_column: np.nan} if empty_column else {})))
    open_issues = tuple(issue for issue in source.account.questions if issue.column in names)
    units = {name: unit for name, unit in source.units.items() if name in names}
    report = ReadReport(
        used=recover_report(table).used, findings=open_issues, descriptions=units, runs=source.account.runs
    )
    rows = LoadedTable(ReadResult(table, report))
    return source.replace(rows=rows, digest=rows.digest, options=source.options.redact_other_columns(names))
