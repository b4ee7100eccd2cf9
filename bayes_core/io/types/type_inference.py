"""Inference of a raw column's type, and conversion of its cells."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import UNSAVED_FORMULA, RawColumn, as_numpy, match_regex
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ColumnOptions, add_hour_codes
from bayes_core.io.table_keywords import MISSING_TOKENS, NUMERIC_MISSING_TOKENS, SPREADSHEET_ERROR_PATTERN
from bayes_core.io.types import column_suggestions
from bayes_core.io.types.date_parsing import parse_dates
from bayes_core.io.types.factorized_column import FactorizedColumn
from bayes_core.io.types.number_notation import NumberTokens, classify_cell, find_valid_marks, parse_float
from bayes_core.io.types.number_parsing import Dialect, ParsedColumn, parse_numbers, parse_plain_numbers
from bayes_core.io.unicode_normalization import normalize_cells


@dataclass(frozen=True)
class TypedColumn:
    """A converted column and its issues. If an issue is unresolved, `values` holds the original text."""

    values: pd.Series
    issues: list[ReadIssue]


def convert_column(
    name: str, column: RawColumn, lines: Array, options: ColumnOptions, dialect: Dialect
) -> TypedColumn:
    """Convert `column` to numbers, dates or text, inferring the type unless `options.type` is set.

    `lines` holds the file line of each row.
    """
    if column.hours is not None and options.type in (None, "number"):
        return _read_durations(name, column, lines, options, dialect)
    can_use_fast_path = options.type in (None, "number") and not options.recode and not options.labels
    if can_use_fast_path and (plain := parse_plain_numbers(name, column, lines, options.decimal, dialect)):
        return _finalize_parsed_column(name, plain, lines, options)

    factorized, normalization_issues = _normalize_cells(FactorizedColumn.from_raw_column(name, column, lines))
    factorized, edit_issues = _recode_cells(factorized, options)
    edit_issues = [*normalization_issues, *edit_issues]
    is_label = factorized.match_values(options.labels)
    is_blank = factorized.match_values(MISSING_TOKENS) & ~is_label
    is_spreadsheet_error = match_regex(factorized.cells, SPREADSHEET_ERROR_PATTERN) & ~is_label
    is_coded = factorized.match_values(options.missing) | is_spreadsheet_error
    is_dash = factorized.match_values(NUMERIC_MISSING_TOKENS) & ~is_label
    is_missing_value = is_blank | is_coded | is_dash

    parsed: ParsedColumn | ReadIssue | None = None
    if (is_unsaved := factorized.match_values([UNSAVED_FORMULA]) & ~is_missing_value).any():
        parsed = factorized.build_issue("formula?", is_unsaved)
    elif options.type != "text" and (options.type or not _is_clearly_text(factorized)):
        parsed = None if options.type == "number" else parse_dates(factorized, is_missing_value, options)
        parsed = parsed or parse_numbers(factorized, is_missing_value, options, dialect)
    if isinstance(parsed, ParsedColumn):
        missing_issues = [
            *factorized.collect_issues("gaps", is_blank),
            *factorized.collect_issues("missing", is_missing_value & ~is_blank),
        ]
        return _finalize_parsed_column(
            name, replace(parsed, issues=[*edit_issues, *missing_issues, *parsed.issues]), lines, options
        )

    issues = [*edit_issues, parsed] if parsed else [*edit_issues]
    is_missing_text = is_blank | is_coded | _match_numeric_codes(factorized, options.missing)
    is_na = factorized.match_values(["NA"]) & is_missing_text & ~is_coded
    if is_na.any() and not parsed:
        labels = factorized.cells.filter(~is_missing_text)
        if options.type == "text" and not match_regex(labels, r"^[-+]?\d").any():
            is_missing_text &= ~is_na
        elif _are_region_codes(labels):
            issues.append(factorized.build_issue("label?", is_na))
            is_missing_text &= ~is_na
    return _build_text_column(
        factorized, is_missing_text, issues, should_report_codes=not parsed and options.type is None
    )


def _read_durations(
    name: str, column: RawColumn, lines: Array, options: ColumnOptions, dialect: Dialect
) -> TypedColumn:
    """Convert a workbook's durations to hours.

    A plain number among them has no unit, so it is reported as an unresolved issue.
    """
    assert column.hours is not None
    is_duration = ~np.isnan(column.hours)
    without_hours = replace(column, hours=None)
    other_text = pc.if_else(is_duration, None, column.to_text())
    other_cells = FactorizedColumn.from_raw_column(name, RawColumn(other_text), lines)
    is_missing = other_cells.match_values((*MISSING_TOKENS, *NUMERIC_MISSING_TOKENS, *options.missing))
    is_missing |= match_regex(other_cells.cells, SPREADSHEET_ERROR_PATTERN)
    is_invalid = ~is_missing & ~other_cells.match_values(["0", *options.recode])
    if is_duration.sum() <= other_cells.counts[is_invalid].sum():
        return convert_column(name, without_hours, lines, options, dialect)
    if is_invalid.any():
        text_column = convert_column(name, without_hours, lines, options.replace(type="text"), dialect)
        return TypedColumn(text_column.values, [other_cells.build_issue("stray duration?", is_invalid)])
    result = convert_column(
        name,
        RawColumn(other_text, column.hours.copy()),
        lines,
        add_hour_codes(options).replace(type="number"),
        dialect,
    )
    return TypedColumn(result.values, [ReadIssue(kind="duration", column=name), *result.issues])


def _normalize_cells(factorized: FactorizedColumn) -> tuple[FactorizedColumn, list[ReadIssue]]:
    if (cells := normalize_cells(factorized.cells)) is factorized.cells:
        return factorized, []
    normalized = replace(factorized, cells=cells)
    return normalized, normalized.collect_issues(
        "normalized", as_numpy(pc.not_equal(cells, factorized.cells))
    )


def _is_clearly_text(factorized: FactorizedColumn) -> bool:
    """Return whether a sample of the cells is all text, so that number and date parsing can be skipped."""
    cell_types = set(map(classify_cell, factorized.cells[:: len(factorized.cells) // 200 + 1].to_pylist()))
    return (
        cell_types <= {"word", "gap"}
        and "word" in cell_types
        and not match_regex(factorized.cells[:200], r"^\W{0,2}\d").any()
    )


def _recode_cells(
    factorized: FactorizedColumn, options: ColumnOptions
) -> tuple[FactorizedColumn, list[ReadIssue]]:
    if not (is_recoded := factorized.match_values(options.recode)).any():
        return factorized, []
    replacements = pa.array(
        [options.recode[cell].strip() for cell in factorized.get_texts(is_recoded)], pa.string()
    )
    cells = pc.replace_with_mask(factorized.cells, is_recoded, replacements)
    numbers = np.where(is_recoded, np.nan, factorized.numbers)
    return replace(factorized, cells=cells, numbers=numbers), factorized.collect_issues("recoded", is_recoded)


def _finalize_parsed_column(
    name: str, parsed: ParsedColumn, lines: Array, options: ColumnOptions
) -> TypedColumn:
    values, issues = parsed.values, parsed.issues
    if parsed.decimal_mark == ",":
        issues = [*issues, ReadIssue(kind="decimal comma", column=name)]
    if values.dtype == float:
        if (codes := _parse_numeric_codes(options.missing)) and (is_code := np.isin(values, codes)).any():
            cells = [f"{code:g}" for code in np.unique(values[is_code])]
            issues = [*issues, ReadIssue.from_lines("missing", lines[is_code], cells, column=name)]
            values = np.where(is_code, np.nan, values)
        issues = [*issues, *column_suggestions.detect_missing_codes(name, values, lines)]
    return TypedColumn(pd.Series(values, copy=False), issues)


def _parse_numeric_codes(codes: Collection[str]) -> list[float]:
    """Return the values of the numeric `codes`, so that the code -99 also matches -99.0."""
    normalized = (code.replace("−", "-") for code in codes)
    return [
        parse_float(code, valid_marks[0]) for code in normalized if (valid_marks := find_valid_marks(code))
    ]


def _match_numeric_codes(factorized: FactorizedColumn, codes: Collection[str]) -> Array:
    if not (numbers := _parse_numeric_codes(codes)):
        return np.zeros(len(factorized.cells), dtype=bool)
    return np.isin(NumberTokens.from_cells(factorized.cells).to_floats("."), numbers)


def _are_region_codes(labels: pa.Array) -> bool:
    """Return whether `labels` are region codes, among which NA may mean Namibia or North America."""
    return len(labels) > 0 and bool(match_regex(labels, "^([A-Z]{2}|EMEA|APAC|LATAM|ROW)$").all())


def _build_text_column(
    factorized: FactorizedColumn, is_missing: Array, issues: list[ReadIssue], should_report_codes: bool
) -> TypedColumn:
    is_empty = factorized.match_values([""])
    issues = [
        *issues,
        *factorized.collect_issues("gaps", is_empty),
        *factorized.collect_issues("missing", is_missing & ~is_empty),
    ]
    labels = factorized.cells.filter(~is_missing)
    if len(labels) <= column_suggestions.MAX_COMPARED_LABELS:
        issues += column_suggestions.detect_label_variants(factorized.name, pc.unique(labels).to_pylist())
    if should_report_codes and len(labels) and match_regex(labels[:1000], r"^[-+]?\d").all():
        sample = labels[:1000].to_pylist()
        example = next((label for label in sample if not find_valid_marks(label)), sample[0])
        issues.append(ReadIssue.from_lines("codes", [], [example], column=factorized.name))
    issues += factorized.collect_issues("bad bytes", match_regex(factorized.cells, "\ufffd"))
    cells = pc.if_else(is_missing, None, factorized.cells).cast(pa.large_string())
    return TypedColumn(pd.Series(cells.take(factorized.codes), dtype="str"), issues)
