"""Secondary tables (uploaded cases and test rows), which are read and named to match a scenario's data."""

from collections.abc import Collection, Iterable
from contextlib import suppress

import pandas as pd

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.formula.formula_parser import parse_formula
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ReadingOptions
from bayes_core.io.types.column_values import format_level, infer_column_type
from bayes_core.scenario.name_matching import match_spellings
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.schema.scenario_record import ScenarioRecord

_UNIT_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def read_secondary_file(
    scenario: ScenarioRecord, file: bytes, name: str, options: ReadingOptions | None = None
) -> Source:
    """Read a file of cases or test rows with the column types of the scenario's data.

    The data's categorical columns, and unused integer columns such as ids, are read as text.
    """
    source = Source.read(file, name, options)
    data = scenario.source.load().table
    table = source.load().table
    options = source.options
    used_columns = _get_used_columns(scenario)
    data_names = match_columns(scenario, table.columns)
    for column_name, column in table.items():
        data_name = data_names.get(str(column_name))
        if data_name in data and infer_column_type(data[data_name]) == "text":
            missing = [] if (data[data_name] == "NA").any() else ["NA"]
            labels = scenario.source.options.get_column_options(str(data_name)).labels
            options = options.with_column(str(column_name), type="text", missing=missing, labels=labels)
        elif (
            data_name in data
            and infer_column_type(data[data_name]) == "number"
            and _has_stored_numbers(source, column)
        ):
            options = options.with_column(str(column_name), type="number")
        elif data_name not in used_columns and column.dtype == float and (column.dropna() % 1 == 0).all():
            options = options.with_column(str(column_name), type="text")
    return source if options == source.options else source.reread(options)


def _has_stored_numbers(source: Source, column: pd.Series) -> bool:
    """Return whether a typed file may store numbers for this column's labels or dates."""
    is_typed_file = source.load().reading.excerpt is None
    return is_typed_file and (
        isinstance(column.dtype, pd.CategoricalDtype) or infer_column_type(column) == "date"
    )


def reread_secondary_file(scenario: ScenarioRecord, source: Source, options: ReadingOptions) -> Source:
    """Read `source` again with `options`. Another sheet has other columns, so it resets the options."""
    file = source.load().file
    if file is not None and options.sheet != source.options.sheet:
        return read_secondary_file(scenario, file, source.name, ReadingOptions(sheet=options.sheet))
    return source.reread(options)


def match_columns(scenario: ScenarioRecord, names: Iterable[str]) -> dict[str, str]:
    """Map `names` to the data's column names, omitting inexact matches that are ambiguous."""
    former_names = scenario.study.former_names
    known = {*scenario.source.load().names, *_get_used_columns(scenario)}
    current = {old: new for old, new in former_names.items() if new in known} | {name: name for name in known}
    matches = match_spellings(names, current)
    targets = list(matches.values())
    return {name: target for name, target in matches.items() if name == target or targets.count(target) == 1}


def match_levels(scenario: ScenarioRecord, column: str, values: Iterable[str]) -> dict[str, str]:
    """Map each of `values` that the data's `column` recodes or spells differently to its level there."""
    recode = scenario.source.options.get_column_options(column).recode
    levels = scenario.source.load().table[column].dropna().unique()[: limits.MAX_DESIGN_COLUMNS + 1]
    current = {level: level for level in map(format_level, levels)} | recode
    return {value: level for value, level in match_spellings(values, current).items() if level != value}


def apply_data_options(scenario: ScenarioRecord, source: Source) -> Source:
    """Return a secondary table with the data's current missing-value codes and recodings applied.

    Its `options` are unchanged, so that a later change of the data's options applies to it too.
    """
    rows = source.load()
    data = scenario.source.load().table
    options = rows.reading.report.used
    used_columns = _get_used_columns(scenario)
    for name, data_name in match_columns(scenario, rows.names).items():
        column_options = options.get_column_options(name)
        data_options = scenario.source.options.get_column_options(data_name)
        if data_options.missing or data_options.recode:
            missing = (*column_options.missing, *data_options.missing)
            recode = data_options.recode | column_options.recode
            options = options.with_column(name, missing=missing, recode=recode)
        is_number = (
            data_name in used_columns and data_name in data and infer_column_type(data[data_name]) == "number"
        )
        if is_number and column_options.type == "text":
            # The column was read as text while the model did not use it.
            options = options.with_column(name, type="number")
    return source if options == rows.reading.report.used else source.replace(rows=rows.apply_options(options))


def find_unresolved_issue(
    scenario: ScenarioRecord, source: Source, columns: Collection[str | None]
) -> ReadIssue | None:
    """Return the first unresolved reading issue in `source` that concerns one of the data's `columns`."""
    names = match_columns(scenario, source.load().names)
    return next(
        (issue for issue in source.account.questions if names.get(issue.column, issue.column) in columns),
        None,
    )


def match_table(scenario: ScenarioRecord, source: Source) -> pd.DataFrame:
    """Return the table of `source` with the data's names, levels and time units in the model's columns."""
    table = apply_data_options(scenario, source).load().table
    used_columns = _get_used_columns(scenario)
    names = {
        name: target
        for name, target in match_columns(scenario, table.columns).items()
        if target in used_columns
    }
    table = table.rename(columns=names)
    data = scenario.source.load().table
    for name in names.values():
        if name in data and infer_column_type(data[name]) == infer_column_type(table[name]) == "text":
            values = table[name].dropna().unique()[: 2 * limits.MAX_DESIGN_COLUMNS]
            if levels := match_levels(scenario, name, values):
                table[name] = table[name].astype("str").replace(levels)
    units, data_units = _get_unit_seconds(source), _get_unit_seconds(scenario.source)
    for name, data_name in names.items():
        if name in units and data_name in data_units and infer_column_type(table[data_name]) == "number":
            table[data_name] *= units[name] / data_units[data_name]
    return table


def _get_unit_seconds(source: Source) -> dict[str, int]:
    """Return the seconds per unit of each R difftime column. R picks units by value, so files may differ."""
    declared = {
        issue.column: "".join(issue.cells)
        for issue in source.account.findings
        if issue.kind == "declared unit"
    }
    return {name: _UNIT_SECONDS[unit] for name, unit in declared.items() if unit in _UNIT_SECONDS}


def _get_used_columns(scenario: ScenarioRecord) -> Collection[str]:
    """Return the columns of the model and of any pinned one, as far as their formulas can be parsed."""
    used_columns: set[str] = set()
    for settings in scenario.fitted_models:
        used_columns.update(settings.row_columns)
        with suppress(InputError):
            formula = parse_formula(
                settings.formula, scenario.source.load().names, allow_unknown_columns=True
            )
            used_columns.update([formula.response.column, *formula.predictors])
    return used_columns
