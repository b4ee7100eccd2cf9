"""The notations of numbers and dates, and parsing of cells as numbers.

A cell is a number only if its entire text is one, apart from a currency symbol or a known unit.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import RawColumn, as_numpy, match_regex, match_values
from bayes_core.io.reading_options import DecimalMark
from bayes_core.io.table_keywords import (
    CURRENCIES,
    MISSING_TOKENS,
    NONE_TOKENS,
    NUMERIC_MISSING_TOKENS,
    SPACED_UNITS,
    UNITS,
)

DECIMAL_MARKS: tuple[DecimalMark, DecimalMark] = (".", ",")
_MAX_CHOICES = 20
_SPACES = " \xa0\u202f\u2009"


def _build_number_pattern(mark: DecimalMark) -> str:
    grouping = "," if mark == "." else "."
    integer_part = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}{_SPACES}'’][0-9]{{3}})+"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    digits = rf"(?:{integer_part}{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"^[-+]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"


# These patterns must be valid both in Python's `re` and in Arrow's RE2.
NUMBER_PATTERNS = {mark: _build_number_pattern(mark) for mark in DECIMAL_MARKS}
_AFFIXED_NUMBER_PATTERN = (
    rf"^(?P<sign>[-+]?)(?P<before>{'|'.join(map(re.escape, CURRENCIES))}|)[{_SPACES}]?(?P<inner_sign>-?)"
    rf"(?P<figure>[.,]?[0-9](?:[0-9.,'’{_SPACES}]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"
    rf"(?P<gap>[{_SPACES}]?)(?P<after>[^0-9]{{0,10}}[23]?)$"
)
_OTHER_GROUP_SEPARATORS = f"[{_SPACES}'’]"
_ACCOUNTING_NEGATIVE_PATTERN = r"^\((.*[0-9].*)\)$|^(.*[0-9])-$"
_DATE_PATTERN = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d\d?\.?[- ]?[A-Za-z]{3,9}\.?,?[- ]?(?:\d\d){1,2}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
)
_TIME_PATTERN = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?"
    r" ?(?:Z|UTC|(?P<zone_sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
DATETIME_PATTERN = rf"^(?P<day>{_DATE_PATTERN})(?:,?[ T]{_TIME_PATTERN})?$"
_NUMBER_REGEXES = {mark: re.compile(pattern) for mark, pattern in NUMBER_PATTERNS.items()}
_AFFIXED_NUMBER_REGEX = re.compile(_AFFIXED_NUMBER_PATTERN)

CellType = Literal["gap", "number", "date", "word"]


def find_valid_marks(cell: str) -> list[DecimalMark]:
    """Return the decimal marks with which `cell` is a valid number without a currency or unit."""
    return [mark for mark in DECIMAL_MARKS if _NUMBER_REGEXES[mark].match(cell)] if len(cell) < 60 else []


def parse_float(cell: str, mark: DecimalMark) -> float:
    """Parse `cell`, which must be a valid number with the decimal mark `mark`."""
    return float(re.sub(rf"[^-+0-9a-zA-Z{mark}]", "", cell).replace(",", "."))


def parse_number_input(text: str) -> list[float]:
    """Return the finite values that typed `text` may mean: none, one, or two if ambiguous, like 1,250.

    A single point is always a decimal point, because the app displays numbers that way.
    """
    cell = text.strip().replace("−", "-")
    values = [parse_float(cell, mark) for mark in find_valid_marks(cell)]
    finite_values = [value for value in dict.fromkeys(values) if np.isfinite(value)]
    return finite_values if "," in cell else finite_values[:1]


def could_be_choices(cell: str) -> bool:
    """Return whether `cell` could list the options selected in a multiple-choice question, like 1,3."""
    if not re.fullmatch(r"[1-9][0-9]?(, ?[1-9][0-9]?)*", cell):
        return False
    choices = [int(choice) for choice in cell.split(",")]
    return choices == sorted(set(choices)) and choices[-1] <= _MAX_CHOICES


def detect_decimal_mark(cells: list[str]) -> DecimalMark | None:
    """Return the decimal mark of the first unambiguous number in `cells`, or None."""
    for cell in cells:
        if len(valid_marks := find_valid_marks(cell.strip())) == 1 and not could_be_choices(cell.strip()):
            return valid_marks[0]
    return None


def count_decimals(cell: str, mark: DecimalMark) -> int:
    """Count the decimal places of `cell`, adjusted for any exponent."""
    fraction = re.search(rf"[{mark}](\d+)", cell)
    exponent = re.search(r"\d[eE]([-+]?\d{1,2})$", cell)
    return (len(fraction[1]) if fraction else 0) - (int(exponent[1]) if exponent else 0)


def classify_cell(cell: str) -> CellType:
    """Classify a trimmed `cell` for layout detection. "gap" means a missing value, and "word" text."""
    if (
        cell in MISSING_TOKENS
        or cell in NUMERIC_MISSING_TOKENS
        or cell in NONE_TOKENS
        or (cell[0] == "#" and cell[-1] in "!?A")
    ):
        return "gap"
    if len(cell) >= 60:
        return "word"
    if _NUMBER_REGEXES["."].match(cell):
        return "number"
    parts = _AFFIXED_NUMBER_REGEX.match(cell.replace("−", "-").strip("()"))
    if parts and find_valid_marks(parts["figure"]) and (not parts["after"] or parts["after"] in UNITS):
        return "number"
    return "date" if re.match(DATETIME_PATTERN, cell) else "word"


@dataclass(frozen=True)
class NumberTokens:
    """Cells split into a signed number, `number_text`, and a currency or unit, `units`.

    `is_valid[mark]` is a mask of the cells that are numbers if `mark` is the decimal mark.
    """

    number_text: pa.Array
    units: pa.Array
    is_valid: dict[DecimalMark, Array]

    @classmethod
    def from_cells(cls, cells: pa.Array) -> NumberTokens:
        """Split each of `cells` into its number and its unit."""
        cells = pc.replace_substring(cells, "−", "-")
        is_valid = {mark: match_regex(cells, NUMBER_PATTERNS[mark]) for mark in DECIMAL_MARKS}
        units = pa.repeat("", len(cells))
        # Extracting regex groups is slow, so it is limited to the cells that may have a prefix or suffix.
        has_affix = ~(is_valid["."] | is_valid[","]) & match_regex(cells, "[0-9]")
        if has_affix.any():
            parts = cls._from_affixed_cells(cells.filter(has_affix))
            cells = pc.replace_with_mask(cells, has_affix, parts.number_text)
            units = pc.replace_with_mask(units, has_affix, parts.units)
            for mark in DECIMAL_MARKS:
                is_valid[mark][has_affix] = parts.is_valid[mark]
        return cls(cells, units, is_valid)

    @classmethod
    def _from_affixed_cells(cls, cells: pa.Array) -> NumberTokens:
        if match_regex(cells, r"^\(|-$").any():
            cells = pc.replace_substring_regex(cells, _ACCOUNTING_NEGATIVE_PATTERN, r"-\1\2")
        sign, prefix, inner_sign, digits, space, suffix = (
            part.fill_null("") for part in pc.extract_regex(cells, _AFFIXED_NUMBER_PATTERN).flatten()
        )
        number_text = pc.binary_join_element_wise(sign, inner_sign, digits, "")
        units = pc.binary_join_element_wise(prefix, suffix, "")
        is_known_unit = match_values(units, {"", *UNITS}) | (
            match_values(suffix, SPACED_UNITS) & ~match_values(space, {""})
        )
        is_valid = {
            mark: is_known_unit & match_regex(number_text, NUMBER_PATTERNS[mark]) for mark in DECIMAL_MARKS
        }
        is_valid[","] &= ~(match_values(prefix, {"$", "£", "US$"}) & is_valid["."] & match_regex(digits, ","))
        units = units.dictionary_encode()
        singular = pc.replace_substring_regex(units.dictionary, r"^([a-z]{2,})s$", r"\1")
        return cls(number_text, singular.take(units.indices), is_valid)

    def to_floats(self, mark: DecimalMark) -> Array:
        """Parse the cells with the decimal mark `mark`, with NaN for those that are not numbers."""
        number_text = pc.if_else(self.is_valid[mark], self.number_text, None)
        digits = pc.replace_substring(number_text, "," if mark == "." else ".", "")
        if match_regex(digits, _OTHER_GROUP_SEPARATORS).any():
            digits = pc.replace_substring_regex(digits, _OTHER_GROUP_SEPARATORS, "")
        return as_numpy(pc.replace_substring(digits, ",", ".").cast(pa.float64())).copy()


def cast_plain_floats(
    column: RawColumn, mark: DecimalMark, missing_codes: Sequence[str] = ()
) -> Array | None:
    """Cast `column` to floats, or return None unless each cell is a plain number, empty or a missing code.

    This is the fast path. If `column.numbers` is set, the parsed values are written into it in place.
    """
    converted = []
    for rows, chunk in column.iter_text_chunks():
        cells = pc.if_else(pc.is_in(chunk, pa.array(missing_codes)), None, chunk) if missing_codes else chunk
        try:
            point_cells = cells if mark == "." else _swap_decimal_marks(cells)
            converted.append((rows, as_numpy(point_cells.cast(pa.float64()))))
        except pa.ArrowInvalid:
            return None
    floats = np.full(len(column), np.nan) if column.numbers is None else column.numbers
    for rows, values in converted:
        np.copyto(floats[rows], values, where=~np.isnan(values))
    return floats


def _swap_decimal_marks(chunk: pa.StringArray) -> pa.Array:
    """Swap commas and points, so that a cast accepts decimal commas and rejects points.

    This operates on the bytes because Arrow's `replace_substring` is much slower.
    """
    validity, offsets, data = chunk.buffers()
    byte_values = np.frombuffer(data, np.uint8)
    is_mark = (byte_values == ord(",")) | (byte_values == ord("."))
    swapped = byte_values ^ (is_mark.view(np.uint8) * np.uint8(ord(",") ^ ord(".")))
    buffers = [validity, offsets, pa.py_buffer(swapped)]
    return pa.Array.from_buffers(chunk.type, len(chunk), buffers, chunk.null_count, chunk.offset)
