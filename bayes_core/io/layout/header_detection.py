"""Detection of a grid's first data row, and of the rows above it that name and describe the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.io.cell_grid import UNSAVED_FORMULA, Grid
from bayes_core.io.table_keywords import UNITS
from bayes_core.io.types.number_notation import CellType, classify_cell

_HEAD_ROWS = 200
# This many cells of a very wide table suffice to distinguish the header from the data.
_HEAD_CELLS = 20_000


@dataclass(frozen=True)
class GridRow:
    """One row of a grid, with its cells as text.

    `index` counts from 0, and `width` is the number of cells that the row has in the file.
    """

    index: int
    raw_cells: list[str]
    width: int

    @classmethod
    def read_rows(cls, grid: Grid, indices: Sequence[int] | Array) -> list[GridRow]:
        """Read the rows of `grid` at `indices`."""
        indexed_cells = zip(indices, grid.get_row_texts(indices), strict=True)
        return [cls(int(index), cells, int(grid.widths[index])) for index, cells in indexed_cells]

    @cached_property
    def cells(self) -> list[str]:
        """The cells, trimmed and with each run of whitespace collapsed to one space."""
        return [" ".join(cell.split()) for cell in self.raw_cells]

    @cached_property
    def filled_cells(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def cell_types(self) -> list[CellType]:
        return ["gap" if cell == UNSAVED_FORMULA else classify_cell(cell) for cell in self.cells]

    @property
    def text_cells(self) -> list[str]:
        """The cells that are not numbers, dates or missing values."""
        return [
            cell for cell, cell_type in zip(self.cells, self.cell_types, strict=True) if cell_type == "word"
        ]

    @property
    def is_prose(self) -> bool:
        """Whether the row is a comment, or a sentence that was split at its commas."""
        first, *other_cells = self.raw_cells[: self.width]
        is_split_sentence = bool(other_cells) and all(cell.startswith(" ") for cell in other_cells)
        return is_split_sentence or first.startswith(("# ", "sep=")) or first.endswith(":")


class DataProfile:
    """The typical structure of the data rows, estimated from a sample of rows.

    `rows` is the second half of the sample, and `width` is the most common cell count. `dense_columns` are
    filled in at least half of `rows`. `value_columns` maps each column of numbers or dates to its type.
    """

    def __init__(self, rows: list[GridRow]) -> None:
        multicell_rows = [
            row for row in rows if len(row.filled_cells) > 1 and not row.cells[0].startswith("# ")
        ]
        has_multicell_rows = 10 * len(multicell_rows) > len(rows) and len(multicell_rows) > 1
        typical_rows = multicell_rows if has_multicell_rows else rows
        self.rows = typical_rows[len(typical_rows) // 2 :]
        self.width = Counter(row.width for row in (*typical_rows, *self.rows[-1:])).most_common(1)[0][0]
        columns = list(zip(*(row.cells for row in self.rows), strict=True))
        self.dense_columns = [
            j for j, cells in enumerate(columns) if 2 * sum(map(bool, cells)) >= len(cells)
        ] or [0]
        self.value_columns: dict[int, CellType] = {}
        types_by_column = zip(*(row.cell_types[: self.width] for row in self.rows), strict=True)
        for j, cell_types in enumerate(types_by_column):
            has_more_dates = cell_types.count("date") > cell_types.count("number")
            cell_type: CellType = "date" if has_more_dates else "number"
            if cell_types.count(cell_type) >= max(cell_types.count("word"), 1):
                self.value_columns[j] = cell_type

    @cached_property
    def row_number_column(self) -> int | None:
        """The index of the first dense column if it holds consecutive integers, or else None."""
        first = self.dense_columns[0]
        numbers = [int(cell) for row in self.rows if (cell := row.cells[first]).isdecimal() and len(cell) < 9]
        return first if len(numbers) > 2 and set(np.diff(numbers)) == {1} else None

    def count_type_matches(self, row: GridRow) -> int:
        """Count the `value_columns` in which `row` has a cell of the column's type."""
        return sum(row.cell_types[j] == cell_type for j, cell_type in self.value_columns.items())

    def count_type_mismatches(self, row: GridRow) -> int:
        """Count the `value_columns` in which `row` has a non-missing cell of another type."""
        return sum(row.cell_types[j] not in (cell_type, "gap") for j, cell_type in self.value_columns.items())

    def _could_be_data(self, row: GridRow) -> bool:
        return not self.value_columns or self.count_type_matches(row) > 0

    def is_header_like(self, row: GridRow) -> bool:
        """Return whether `row` has text in `value_columns`, and no value or label like those of the data."""
        return (
            self.count_type_mismatches(row) > 0
            and not self.count_type_matches(row)
            and not self.has_similar_labels(row)
        )

    def compute_coverage(self, row: GridRow) -> float:
        """Compute the fraction of `dense_columns` that `row` could name.

        The first column may hold row names, so it needs no name if all the others have one.
        """
        if self.is_r_style_header(row):
            return 1
        has_name = [bool(row.cells[j]) for j in self.dense_columns]
        return 1 if len(has_name) > 1 and all(has_name[1:]) else sum(has_name) / len(has_name)

    def is_r_style_header(self, row: GridRow) -> bool:
        """Return whether `row` could be a header as R writes it, with no cell above the row names."""
        first_cells = [other.cells[0] for other in self.rows]
        is_one_cell_short = len(row.filled_cells) == row.width == self.width - 1 == self.dense_columns[-1]
        return (
            is_one_cell_short
            and len(set(first_cells)) == len(first_cells)
            and (row.width > 1 or row.cell_types[0] == "word")
        )

    def has_similar_labels(self, row: GridRow) -> bool:
        """Return whether a text cell of `row` matches another in its column apart from digits (P1, P2)."""
        other_rows = [other for other in self.rows if other.index != row.index and self._could_be_data(other)]
        return any(
            mask_digits(cell) in {mask_digits(other.cells[j]) for other in other_rows}
            for j, cell in enumerate(row.cells)
            if row.cell_types[j] == "word"
        )


def mask_digits(label: str) -> str:
    """Replace each run of digits in `label` with 0, so that P1 and P23 compare equal."""
    return re.sub(r"\d+", "0", label)


@dataclass(frozen=True)
class Header:
    """The header rows of a table.

    `rows[0]` holds the column names, and `rows` is empty if there is no header. `start` is the index of the
    first grid row that may hold data.
    """

    rows: list[GridRow]
    start: int
    profile: DataProfile

    def _align_cells(self, row: GridRow) -> list[str]:
        return ["", *row.cells[:-1]] if self.profile.is_r_style_header(self.rows[0]) else row.cells

    @property
    def width(self) -> int:
        """The expected number of cells in a data row."""
        if not self.rows or self.profile.is_r_style_header(self.rows[0]):
            return self.profile.width
        named_width = max((j + 1 for j, name in enumerate(self.names) if name), default=1)
        return max(named_width, min(self.rows[0].width, self.profile.width))

    @cached_property
    def names(self) -> list[str]:
        """The name of each grid column, with any group heading prefixed to duplicate names."""
        names = self._align_cells(self.rows[0]) if self.rows else []
        for above in (row for row in self.rows if row.index < self.rows[0].index):
            heading, joined_names = "", []
            for name, cell in zip(names, above.cells, strict=True):
                heading = cell or heading
                joined_names.append(
                    f"{heading} {name}".strip() if name and names.count(name) > 1 else name or cell
                )
            names = joined_names
        return names

    def get_description(self, column_index: int) -> str:
        """Return a column's description, joined from the header rows other than the row of names."""
        cells = (self._align_cells(row)[column_index] for row in self.rows[1:])
        # Survey exports add a row of JSON metadata, which is not a useful description.
        return "; ".join(
            cell
            for cell in cells
            if cell.strip("-–—") not in ("", self.names[column_index]) and cell[:2] != '{"'
        )


def find_header(grid: Grid, filled_rows: Array, header_lines: tuple[int, ...] | None) -> Header:
    """Find the header among the grid rows at the indices `filled_rows`.

    `header_lines` are the header's line numbers, from 1, if the user specified them.
    """
    head_row_count = min(_HEAD_ROWS, max(_HEAD_CELLS // len(grid.columns), 12))
    if header_lines is not None:
        start = max(header_lines, default=0)
        rows_below = filled_rows[filled_rows >= start][:head_row_count]
        if not len(rows_below):
            raise InputError(f"The file has no rows of data under line {start:,}. Choose an earlier header.")
        header_rows = GridRow.read_rows(grid, [line - 1 for line in header_lines])
        return Header(header_rows, start, DataProfile(GridRow.read_rows(grid, rows_below)))

    rows = GridRow.read_rows(grid, filled_rows[:head_row_count])
    profile = DataProfile(rows)
    data_start = (
        _find_data_start(rows, profile) if profile.value_columns else _find_text_data_start(rows, profile)
    )
    header_rows = _find_header_rows(rows[:data_start], profile, grid.separator)
    if (
        not header_rows
        and data_start < len(rows) - 1
        and _is_numeric_header(rows[data_start], rows[data_start + 1], profile)
    ):
        header_rows = [rows[data_start]]
    if header_rows:
        start = max(row.index for row in header_rows) + 1
    else:
        start = rows[min(data_start, len(rows) - 1)].index
    return Header(header_rows, start, profile)


def _find_data_start(rows: list[GridRow], profile: DataProfile) -> int:
    """Return the index in `rows` of the first data row."""

    def is_data(row: GridRow) -> bool:
        return (
            profile.count_type_matches(row) > profile.count_type_mismatches(row)
            and profile.compute_coverage(row) > 0.5
        )

    def could_be_header(row: GridRow) -> bool:
        return profile.compute_coverage(row) == 1 and profile.is_header_like(row)

    start = next((i for i, row in enumerate(rows) if is_data(row)), len(rows) // 2)
    # Metadata lines such as "Year,2024" can look like data. A blank line and the real header then follow.
    for index in range(start + 1, min(start + 4, len(rows) - 1)):
        row, earlier_rows = rows[index], rows[start:index]
        is_new = all(casefold_cells(row) != casefold_cells(other) for other in rows[:start])
        are_settings = all(other.is_prose or profile.compute_coverage(other) < 1 for other in earlier_rows)
        is_separated = row.index > earlier_rows[-1].index + 1 or (
            are_settings and not any(map(could_be_header, rows[:start]))
        )
        if is_separated and is_new and could_be_header(row) and sum(map(is_data, earlier_rows)) < 3:
            return index + 1 + _find_data_start(rows[index + 1 :], profile)

    # Data rows with missing or invalid values may precede the first row that `is_data` accepts.
    header_indices = [i for i, row in enumerate(rows[:start]) if could_be_header(row)]
    if not header_indices:
        while (
            start
            and profile.count_type_matches(rows[start - 1])
            and profile.compute_coverage(rows[start - 1]) > 0.5
        ):
            start -= 1
        return start
    header_cells = casefold_cells(rows[header_indices[-1]])
    start = next(i for i in header_indices if casefold_cells(rows[i]) == header_cells) + 1
    while start < len(rows) - 1 and _is_description_row(rows[start], rows[start - 1], profile):
        start += 1
    return start


def _is_description_row(row: GridRow, above: GridRow, profile: DataProfile) -> bool:
    """Return whether `row` describes the columns of `above`, as a partly filled row of units does."""
    are_dashes = len(row.filled_cells) > 1 and not "".join(row.filled_cells).strip("-–—")
    return row.index == above.index + 1 and (are_dashes or profile.is_header_like(row))


def _find_text_data_start(rows: list[GridRow], profile: DataProfile) -> int:
    """Return the index in `rows` of the first data row of a table without numbers or dates.

    The header is taken to be the first row that has the maximum coverage and is not a title.
    """
    max_coverage = max(map(profile.compute_coverage, rows[:40]))
    candidates = [i for i, row in enumerate(rows[:40]) if profile.compute_coverage(row) == max_coverage]
    if len(candidates) > 2 and rows[candidates[0]].is_prose and not rows[candidates[1]].is_prose:
        del candidates[0]
    return candidates[0] + 1


def _find_header_rows(
    rows_above: list[GridRow], profile: DataProfile, separator: str | None
) -> list[GridRow]:
    """Select the header from `rows_above`: the row of names, then any descriptions and group headings."""
    # A title looks like a header if the separator is a space, or if the table has only one column.
    are_titles_ambiguous = separator == " " or len(profile.dense_columns) == 1

    def could_be_header(row: GridRow) -> bool:
        if separator == " " and row.width != profile.width and not profile.is_r_style_header(row):
            return False
        if len(row.filled_cells) == 1 < len(profile.dense_columns) and row.cells[profile.dense_columns[0]]:
            return row.raw_cells[0] == row.cells[0] and separator == " " and " " not in row.cells[0]
        return profile.compute_coverage(row) > 0.5

    candidates = [i for i, row in enumerate(rows_above) if could_be_header(row)]
    if not candidates:
        # A header that is too short is still the header, and the data rows are later rejected as too long.
        is_too_short = (
            rows_above
            and separator in (",", ";", "|")
            and rows_above[-1].width == len(rows_above[-1].filled_cells) > 1
        )
        return rows_above[-1:] if is_too_short and not rows_above[-1].is_prose else []

    name_index = candidates[-1]
    while name_index - 1 in candidates and _is_description_of(
        rows_above[name_index], rows_above[name_index - 1], profile, are_titles_ambiguous
    ):
        name_index -= 1
    rows = [rows_above[name_index]]
    for row in rows_above[name_index + 1 :]:
        if row.index == rows[-1].index + 1:
            rows.append(row)
    if (
        name_index
        and not are_titles_ambiguous
        and _is_group_heading(rows_above[name_index - 1], rows[0], profile)
    ):
        rows.append(rows_above[name_index - 1])
    return rows


def _is_description_of(
    row: GridRow, above: GridRow, profile: DataProfile, are_titles_ambiguous: bool
) -> bool:
    """Return whether `row` describes the names in `above`, rather than being the header below a title."""
    if row.index != above.index + 1 or profile.compute_coverage(above) < profile.compute_coverage(row):
        return False
    if len(set(above.filled_cells)) < len(above.filled_cells) or (above.is_prose and not row.is_prose):
        return False
    are_units = all(cell in UNITS or cell[0] in "([" or cell == "-" for cell in row.filled_cells)
    covers_all_columns = above.width == row.width and len(above.filled_cells) >= len(row.filled_cells)
    return are_units or (
        covers_all_columns and not are_titles_ambiguous and not profile.count_type_matches(above)
    )


def _is_group_heading(above: GridRow, name_row: GridRow, profile: DataProfile) -> bool:
    """Return whether `above` holds headings for groups of the columns in `name_row`."""
    has_duplicates = len(set(name_row.filled_cells)) < len(name_row.filled_cells)
    is_title = len(above.filled_cells) == 1 and bool(above.cells[profile.dense_columns[0]])
    is_compatible = (
        above.width == name_row.width and not above.is_prose and not profile.count_type_matches(above)
    )
    return is_compatible and above.index == name_row.index - 1 and (has_duplicates or not is_title)


def _is_numeric_header(row: GridRow, below: GridRow, profile: DataProfile) -> bool:
    """Return whether a first row that contains numbers is a header, such as one of years or doses."""

    def parse_integers(cells: list[str]) -> Array:
        numbers = [cells[j] for j in profile.value_columns]
        return np.array(
            [int(n) for n in numbers] if all(n.isdecimal() and len(n) < 9 for n in numbers) else []
        )

    def are_years(numbers: Array) -> bool:
        return len(numbers) > 1 and bool(np.all((numbers > 1800) & (numbers < 2200)))

    def is_arithmetic_sequence(numbers: Array) -> bool:
        return len(numbers) > 2 and len(set(np.diff(numbers))) == 1 and numbers[1] > numbers[0]

    if profile.count_type_mismatches(row):
        return True
    row_values, next_values = parse_integers(row.cells), parse_integers(below.cells)
    if are_years(row_values) and not are_years(next_values):
        return True
    has_text = "word" in row.cell_types and not profile.has_similar_labels(row)
    return is_arithmetic_sequence(row_values) and not is_arithmetic_sequence(next_values) and has_text


def casefold_cells(row: GridRow) -> list[str]:
    """Return the non-empty cells of `row`, case-folded."""
    return [cell.casefold() for cell in row.filled_cells]
