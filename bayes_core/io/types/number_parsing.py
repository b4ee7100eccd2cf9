"""Detection and parsing of numeric columns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import RawColumn, as_numpy, match_regex
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ColumnOptions, DecimalMark
from bayes_core.io.table_keywords import MISSING_TOKENS, NONE_TOKENS
from bayes_core.io.types.factorized_column import FactorizedColumn, are_likely_typos
from bayes_core.io.types.number_notation import (
    DECIMAL_MARKS,
    NumberTokens,
    cast_plain_floats,
    could_be_choices,
    detect_decimal_mark,
    find_valid_marks,
)

# Up to this many repeated amounts count as an experiment's levels, and text among them as another level.
_MAX_DOSE_LEVELS = 6


@dataclass(frozen=True)
class Dialect:
    """The file-wide evidence on number notation: the separator, and the decimal marks of the columns."""

    separator: str | None
    detected_marks: frozenset[DecimalMark] = frozenset()

    @classmethod
    def from_columns(cls, columns: list[RawColumn], separator: str | None) -> Dialect:
        """Detect the decimal marks in a sample of each of `columns`."""
        return cls(
            separator,
            frozenset(filter(None, (detect_decimal_mark(column.sample_text()) for column in columns))),
        )

    def resolve_decimal_mark(self, example: str) -> DecimalMark | None:
        """Return the decimal mark that the file implies for the ambiguous number `example`, or None."""
        if len(self.detected_marks) == 1:
            return next(iter(self.detected_marks))
        return "." if "." in example and self.separator == "," and not self.detected_marks else None


@dataclass(frozen=True)
class ParsedColumn:
    """A column parsed as numbers or dates. `decimal_mark` is the mark used, or None for dates."""

    values: Array
    issues: list[ReadIssue]
    decimal_mark: DecimalMark | None = None


def parse_plain_numbers(
    name: str, column: RawColumn, lines: Array, decimal_mark: DecimalMark | None, dialect: Dialect
) -> ParsedColumn | None:
    """Parse a column of only plain numbers and missing values, or return None if it needs `parse_numbers`."""
    sample = [cell for cell in column.sample_text() if cell not in MISSING_TOKENS]
    if not all(map(find_valid_marks, sample[:10])):
        return None
    decimal_mark = decimal_mark or _find_unambiguous_mark(column, sample, dialect)
    if not decimal_mark:
        return None
    values = cast_plain_floats(column, decimal_mark)
    if values is None and (values := cast_plain_floats(column, decimal_mark, MISSING_TOKENS)) is None:
        return None
    missing_rows = np.flatnonzero(np.isnan(values))
    issues = [ReadIssue.from_lines("gaps", lines[missing_rows], column=name)] if len(missing_rows) else []
    return ParsedColumn(values, issues, decimal_mark)


def _find_unambiguous_mark(column: RawColumn, sample: list[str], dialect: Dialect) -> DecimalMark | None:
    if detected_mark := detect_decimal_mark(sample):
        return detected_mark
    if sample and all("." in cell for cell in sample) and dialect.resolve_decimal_mark(sample[0]) == ".":
        return "."
    return None if column.has_bytes(lambda byte_values: byte_values == ord(".")) else "."


def parse_numbers(
    column: FactorizedColumn, is_missing: Array, options: ColumnOptions, dialect: Dialect
) -> ParsedColumn | ReadIssue | None:
    """Parse `column` as numbers.

    Return the parsed column, an issue that the user must resolve first, or None if it holds text.
    """
    tokens = NumberTokens.from_cells(column.cells)
    is_native = ~np.isnan(column.numbers)
    is_numeric = (tokens.is_valid["."] | tokens.is_valid[","] | is_native) & ~is_missing
    is_none = column.match_values(NONE_TOKENS) & ~is_missing
    is_forced = options.type == "number"
    if not is_forced and (
        _are_choice_lists(column, ~is_missing) or (not is_numeric.any() and not is_missing.all())
    ):
        return None

    unit = _find_most_common_unit(tokens.units.filter(is_numeric), column.counts[is_numeric])
    has_main_unit = is_numeric & (as_numpy(pc.equal(tokens.units, unit)) | column.match_values(["0"]))
    is_invalid = ~is_missing & ~has_main_unit & ~is_none
    if not is_forced and unit and _are_dose_levels(column, has_main_unit, is_invalid | is_none):
        return None
    if is_invalid.any():
        has_mixed_units = is_numeric.sum() > 10 and not (is_invalid & ~is_numeric).any()
        are_typos = are_likely_typos((is_invalid | is_none)[~is_missing], column.counts[~is_missing])
        return column.build_issue("stray?", is_invalid) if is_forced or has_mixed_units or are_typos else None

    is_text_number = has_main_unit & ~is_native
    decimal_mark = options.decimal or _infer_decimal_mark(column, tokens, is_text_number, dialect)
    if isinstance(decimal_mark, ReadIssue):
        return decimal_mark
    if (has_other_mark := is_text_number & ~tokens.is_valid[decimal_mark]).any():
        return column.build_issue("mark?", has_other_mark)
    values = np.where(is_native, column.numbers, tokens.to_floats(decimal_mark))
    values[~has_main_unit] = np.nan
    # Among amounts, "None" may mean zero (a control group). If the column also has 0, it means missing.
    are_amounts = bool(unit) or 2 * has_main_unit.sum() <= column.counts[has_main_unit].sum()
    if is_none.any() and are_amounts and not (values == 0).any():
        return column.build_issue("none?", is_none)

    issues = column.collect_issues("missing", is_none)
    if unit:
        issues.append(ReadIssue(kind="unit", column=column.name, cells=(unit,)))
    return ParsedColumn(values[column.codes], issues, decimal_mark)


def _find_most_common_unit(units: pa.Array, counts: Array) -> str:
    encoded = units.dictionary_encode()
    totals = np.bincount(as_numpy(encoded.indices), counts)
    return str(encoded.dictionary[int(totals.argmax())].as_py()) if len(totals) else ""


def _are_dose_levels(column: FactorizedColumn, is_amount: Array, is_invalid: Array) -> bool:
    are_repeated = bool(np.all(column.counts[is_amount | is_invalid] > 1))
    return bool(is_invalid.any()) and are_repeated and is_amount.sum() <= _MAX_DOSE_LEVELS


def _are_choice_lists(column: FactorizedColumn, is_filled: Array) -> bool:
    """Return whether the cells are multiple-choice lists, at least one of which is no number (1,2,4)."""
    cells = column.cells.filter(is_filled)
    return bool(match_regex(cells, r"^\d\d?(, ?\d\d?)*$").all() and match_regex(cells, ",.*,|, ").any())


def _infer_decimal_mark(
    column: FactorizedColumn, tokens: NumberTokens, is_text_number: Array, dialect: Dialect
) -> DecimalMark | ReadIssue:
    valid_marks = [
        decimal_mark for decimal_mark in DECIMAL_MARKS if tokens.is_valid[decimal_mark][is_text_number].all()
    ]
    if not valid_marks:
        return max(
            DECIMAL_MARKS,
            key=lambda decimal_mark: column.counts[is_text_number & tokens.is_valid[decimal_mark]].sum(),
        )
    has_mark = is_text_number & match_regex(tokens.number_text, "[.,]")
    if not has_mark.any():
        return "."
    if valid_marks == [","] and _may_be_choices(column, is_text_number, has_mark, dialect):
        return column.build_issue("choices?", has_mark)
    if len(valid_marks) == 1:
        return valid_marks[0]

    example = column.get_texts(has_mark, 1)[0]
    decimal_mark = dialect.resolve_decimal_mark(example)
    # A program that writes 950 with no decimals does not write 1.25 as 1.250.
    has_large_integer = match_regex(tokens.number_text.filter(is_text_number & ~has_mark), r"\d{3}").any()
    is_likely_grouped = has_large_integer and match_regex(tokens.number_text.filter(has_mark), "0$").any()
    if not decimal_mark or (is_likely_grouped and decimal_mark in example):
        return column.build_issue("decimal?", has_mark)
    return decimal_mark


def _may_be_choices(
    column: FactorizedColumn, is_text_number: Array, has_mark: Array, dialect: Dialect
) -> bool:
    if "," in dialect.detected_marks and dialect.separator != ",":
        return False
    if is_text_number.sum() > 250 or not all(map(could_be_choices, column.get_texts(is_text_number))):
        return False
    are_halves = all(cell.endswith(",5") for cell in column.get_texts(has_mark))
    return dialect.separator == "," or not are_halves
