"""Detection of the rows that hold totals, means or other statistics of other rows."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import Grid, RawColumn, RowSelection, as_numpy, factorize_text, match_regex
from bayes_core.io.layout.header_detection import DataProfile, GridRow, mask_digits
from bayes_core.io.reading_options import DecimalMark
from bayes_core.io.table_keywords import (
    DEFINITE_SUMMARY_WORDS,
    MISSING_TOKENS,
    SUMMARY_STOP_WORDS,
    SUMMARY_WORDS,
)
from bayes_core.io.types.number_notation import (
    DECIMAL_MARKS,
    NumberTokens,
    cast_plain_floats,
    count_decimals,
    detect_decimal_mark,
)
from bayes_core.tolerances import EPSILON, RELATIVE_TOLERANCE

# These limit the number of consecutive summary rows at the end and at the start of a block.
_MAX_TRAILING_SUMMARIES = 10
_MAX_LEADING_SUMMARIES = 3
_MAX_LABELLED_ROWS = 5_000
_MAX_COMPARED_COLUMNS = 8
# A row with no known label is a summary only if the probability of a chance match is below this.
_SIGNIFICANCE_LEVEL = 0.005

_STATISTICS: dict[str, Callable[[Array], list[float]]] = {
    "sum": lambda x: [x.sum()],
    "mean": lambda x: [x.mean()],
    "smallest": lambda x: [x.min()],
    "largest": lambda x: [x.max()],
    "sd": lambda x: [x.std(ddof=1), x.std()],
    "median": lambda x: [np.median(x)],
    "variance": lambda x: [x.var(ddof=1), x.var()],
    "standard error": lambda x: [x.std(ddof=1) / np.sqrt(len(x))],
    "count": lambda x: [len(x)],
}
_UNNAMED_STATISTICS = ("mean", "smallest", "largest", "sd", "median")
_DEFINITE_LABEL_PATTERN = rf"(^|[^a-z])({'|'.join(sorted(DEFINITE_SUMMARY_WORDS))})([^a-z]|$)"


@dataclass(frozen=True)
class _RowLabel:
    """The text cell of a row that is most likely to name a summary.

    `statistics` are the statistics that it names. `is_definite` means that it has a word that only summaries
    use, and `is_phrase` that it also has words that are neither summary words nor stop words.
    """

    column_index: int = 0
    text: str = ""
    statistics: tuple[str, ...] = ()
    is_definite: bool = False
    is_phrase: bool = False

    @classmethod
    def from_row(cls, row: GridRow) -> _RowLabel:
        """Return the most summary-like label of `row`, or an empty label if it has no text cell."""
        labels = [cls._from_cell(j, cell) for j, cell in enumerate(row.cells) if row.cell_types[j] == "word"]
        return max(labels, key=lambda label: (label.is_definite, bool(label.statistics)), default=cls())

    @classmethod
    def _from_cell(cls, column_index: int, text: str) -> _RowLabel:
        words = set(re.findall(r"écart-type|\w+", text.casefold().partition("(")[0] or text.casefold()))
        known_words = {word for word in words for keywords in SUMMARY_WORDS.values() if word in keywords}
        is_definite = bool(words & DEFINITE_SUMMARY_WORDS)
        is_phrase = not words <= known_words | SUMMARY_STOP_WORDS
        if len(text) > 60 or (is_phrase and not is_definite):
            return cls(column_index, text)
        statistics = [name for name, keywords in SUMMARY_WORDS.items() if words & keywords]
        if "error" in words:
            statistics.append("standard error")
        return cls(column_index, text, tuple(statistics), is_definite, is_phrase)


class _NumericColumn:
    """A column's values, parsed with one decimal mark."""

    def __init__(self, values: Array, decimal_mark: DecimalMark) -> None:
        self.values = values
        self.decimal_mark = decimal_mark
        is_finite = np.isfinite(values)
        self._missing_rows = np.flatnonzero(~is_finite)
        self._finite_values = values[is_finite] if len(self._missing_rows) else values

    def get_range_values(self, start: int, stop: int, excluded_rows: list[int]) -> Array:
        """Return the finite values of rows `start` to `stop` (exclusive), without `excluded_rows`.

        The result is a view unless a value is excluded.
        """
        rows = np.array([start, stop, *(row for row in excluded_rows if np.isfinite(self.values[row]))])
        first, last, *excluded = rows - np.searchsorted(self._missing_rows, rows)
        selected = self._finite_values[first:last]
        return np.delete(selected, np.array(excluded) - first) if excluded else selected

    @cached_property
    def resolution(self) -> float:
        """The unit of the last decimal digit, estimated from the first five values."""
        sample = self._finite_values[:5]
        return next(
            (10.0**-d for d in range(12) if np.allclose(sample, sample.round(d), 50 * EPSILON, 0)), 1e-12
        )


def _parse_numeric_candidates(cells: RawColumn) -> list[_NumericColumn]:
    """Parse `cells` once for each decimal mark that the column may use."""
    detected_mark = detect_decimal_mark(cells.sample_text())
    if detected_mark or not cells.has_bytes(
        lambda byte_values: (byte_values == ord(".")) | (byte_values == ord(","))
    ):
        # `cast_plain_floats` writes into `numbers`, which only type inference may modify.
        copied = replace(cells, numbers=None if cells.numbers is None else cells.numbers.copy())
        if (floats := cast_plain_floats(copied, detected_mark or ".", MISSING_TOKENS)) is not None:
            return [_NumericColumn(floats, detected_mark or ".")]
    values, codes = factorize_text(cells.text)
    tokens = NumberTokens.from_cells(values)
    native_numbers = np.nan if cells.numbers is None else cells.numbers
    return [
        _NumericColumn(np.fmax(tokens.to_floats(mark)[codes], native_numbers), mark)
        for mark in ([detected_mark] if detected_mark else DECIMAL_MARKS)
    ]


class _SummaryDetector:
    """A detector of summary rows. Its row indices refer to the data rows, not to the grid."""

    def __init__(self, grid: Grid, rows: Array, profile: DataProfile, block_starts: Array) -> None:
        self.grid = grid
        self.selection = RowSelection(rows)
        self.profile = profile
        self.row_count = len(rows)
        self.block_bounds = np.array([0, *block_starts, len(rows)])
        self.summary_rows: list[int] = []
        self._numeric_candidates: dict[int, list[_NumericColumn]] = {}
        self._label_counts: dict[_RowLabel, int] = {}

    def get_column(self, column_index: int) -> RawColumn:
        """Return the data rows of a grid column."""
        return self.grid.columns[column_index].select_rows(self.selection)

    def find_block(self, row: int) -> range:
        """Return the range of the block that contains `row`."""
        next_block = int(np.searchsorted(self.block_bounds, row, side="right"))
        return range(self.block_bounds[next_block - 1], self.block_bounds[next_block])

    def find_edge_rows(self) -> set[int]:
        """Return the first and last few rows of each block."""
        blocks = map(self.find_block, self.block_bounds[:-1])
        return {
            row
            for block in blocks
            for row in (*block[:_MAX_LEADING_SUMMARIES], *block[-_MAX_TRAILING_SUMMARIES:])
        }

    def find_labelled_rows(self) -> set[int]:
        """Return the rows that contain a definite summary word, or lack a label that most rows have."""
        text_columns = [j for j in self.profile.dense_columns if j not in self.profile.value_columns]
        rows: set[int] = set()
        for j in {*self.profile.dense_columns[:2], *text_columns[:3]}:
            column = self.get_column(j)
            if j in text_columns[:1] and column.text.null_count <= min(_MAX_LABELLED_ROWS, len(column) / 3):
                rows.update(np.flatnonzero(~column.get_filled_mask()).tolist()[:200])
            if column.has_bytes(lambda byte_values: byte_values > ord("9")):
                labels = pc.unique(column.text)
                if len(labels := labels.filter(match_regex(pc.utf8_lower(labels), _DEFINITE_LABEL_PATTERN))):
                    matching_rows = np.flatnonzero(as_numpy(pc.is_in(column.text, labels)))
                    rows.update(matching_rows[:_MAX_LABELLED_ROWS].tolist())
        return rows

    def count_label(self, label: _RowLabel) -> int:
        """Count the data rows that have `label`. The result is at least 1."""
        if label not in self._label_counts:
            cells = pc.utf8_trim_whitespace(self.get_column(label.column_index).text)
            self._label_counts[label] = pc.sum(pc.equal(cells, pa.scalar(label.text))).as_py() or 1
        return self._label_counts[label]

    def is_unlike_data(self, label: _RowLabel) -> bool:
        """Return whether fewer than two sampled rows match `label` apart from digits (P8, P9)."""
        pattern_counts = Counter(mask_digits(row.cells[label.column_index]) for row in self.profile.rows)
        return bool(label.text) and pattern_counts[mask_digits(label.text)] < 2

    def iter_candidate_ranges(self, row: int) -> Iterator[range]:
        """Yield the ranges of rows that `row` might summarise.

        Ranges above it start at the previous summary, the start of the block or the start of the table. Near
        the start of a block, ranges below it extend to the end of the block or of the table.
        """
        summary_rows = set(self.summary_rows)
        end = row
        while end - 1 in summary_rows:
            end -= 1
        if end:
            start = self.find_block(end - 1).start
            since_summary = max((other + 1 for other in summary_rows if start <= other < end), default=start)
            yield from (range(first, end) for first in dict.fromkeys((since_summary, start, 0)))
        if row - self.find_block(row).start < _MAX_LEADING_SUMMARIES:
            yield from (
                range(row + 1, last) for last in dict.fromkeys((self.find_block(row).stop, self.row_count))
            )

    def is_summary(self, row: GridRow, label: _RowLabel) -> bool:
        """Return whether `row` summarises any of its candidate ranges."""
        numeric_columns = [j for j in reversed(self.profile.value_columns) if row.cell_types[j] == "number"]
        columns = numeric_columns[:_MAX_COMPARED_COLUMNS]
        if not columns:
            return label.is_definite and not label.is_phrase and self.count_label(label) == 1
        # A spreadsheet or pandas may have numbered a row of totals along with the rest.
        if len(columns) > 2 and columns[-1] == self.profile.row_number_column:
            columns.pop()
        return any(
            self._is_summary_of(row, label, columns, row_range)
            for row_range in self.iter_candidate_ranges(row.index)
        )

    def _is_summary_of(self, row: GridRow, label: _RowLabel, columns: list[int], row_range: range) -> bool:
        def compute_match_probabilities(*statistics: str) -> list[float] | None:
            """Return each column's probability of a chance match, or None if one matches no statistic."""
            probabilities = []
            for j in columns:
                matches = (
                    self._compute_match_probability(row, j, row_range, statistic) for statistic in statistics
                )
                if (probability := next((p for p in matches if p is not None), None)) is None:
                    return None
                probabilities.append(probability)
            return probabilities

        def is_significant(*statistics: str) -> bool:
            return math.prod(compute_match_probabilities(*statistics) or [1]) < _SIGNIFICANCE_LEVEL

        if label.statistics:
            # A row of totals often averages its rates, and counts its identifiers.
            extra_statistics = ("mean", "count") if "sum" in label.statistics else ()
            if compute_match_probabilities(*label.statistics, *extra_statistics):
                return True
        if len(row_range) < 3:
            return False
        follows_summary = row.index - 1 in self.summary_rows
        if is_significant("sum") or (
            follows_summary and not label.text and compute_match_probabilities("mean")
        ):
            return True
        if label.statistics or not self.is_unlike_data(label):
            return False
        match_test = compute_match_probabilities if follows_summary else is_significant
        return any(map(match_test, _UNNAMED_STATISTICS)) and self.count_label(label) == 1

    def _compute_match_probability(
        self, row: GridRow, column_index: int, row_range: range, statistic: str
    ) -> float | None:
        """Estimate the probability that a data cell would equal `statistic` of `row_range` by chance.

        Return None if the cell of `row` at `column_index` does not equal that statistic.
        """
        if column_index not in self._numeric_candidates:
            self._numeric_candidates[column_index] = _parse_numeric_candidates(self.get_column(column_index))
        for numbers in self._numeric_candidates[column_index]:
            value = numbers.values[row.index]
            range_values = numbers.get_range_values(
                row_range.start, row_range.stop, [r for r in self.summary_rows if r in row_range]
            )
            min_value_count = 1 if statistic in ("sum", "count") else 2
            if len(range_values) < min_value_count:
                continue
            cell_resolution = 10.0 ** -count_decimals(row.cells[column_index], numbers.decimal_mark)
            # The sum of rounded cells differs from the rounded sum by their accumulated rounding error.
            rounding = (
                numbers.resolution * np.sqrt(len(range_values)) / 2
                if statistic == "sum" and numbers.resolution < 1
                else 0
            )
            tolerance = 0.501 * cell_resolution + rounding + RELATIVE_TOLERANCE * abs(value)
            if any(abs(value - exact) <= tolerance for exact in _STATISTICS[statistic](range_values)):
                return _estimate_coincidence_probability(
                    value, range_values, 2 * tolerance, numbers.resolution, cell_resolution
                )
        return None


def _estimate_coincidence_probability(
    value: float, sample: Array, width: float, resolution: float, cell_resolution: float
) -> float:
    """Estimate the probability that a value like those of `sample` is within `width` / 2 of `value`."""
    low, high = sample.min(), sample.max()
    if low == high:
        return 1.0 if abs(value - low) <= width else 0.1
    if not low - width <= value <= high + width:
        # Round numbers add up by chance more often, and so do small sums.
        multiples = np.round(sample[:100] / resolution).clip(-1e15, 1e15).astype(int)
        spacing = max(resolution * np.gcd.reduce(multiples), width)
        magnitude = max(abs(value), width)
        return float(min(spacing / magnitude * max(-low, high) / magnitude, 1))
    tie_rate = np.mean(np.abs(sample - value) <= width / 2)
    # Data are seldom written with more decimals than the rest of their column.
    return float(
        min(max(tie_rate, 10 * width / (high - low)), 1) * (0.02 if cell_resolution < resolution else 1)
    )


# A sum that overflows matches no cell, so the warning is not needed.
@np.errstate(over="ignore", invalid="ignore")
def find_summaries(
    grid: Grid, data_rows: Array, profile: DataProfile, block_starts: Array, is_forced_data: Array
) -> tuple[list[int], list[int]]:
    """Return the indices in `data_rows` of the summary rows, and those of the ambiguous rows.

    `data_rows` holds grid indices. `block_starts` are the indices in it at which a block starts, and
    `is_forced_data` marks the rows that the user declared to be data.
    """
    if len(data_rows) < 3 or not profile.value_columns:
        return [], []
    detector = _SummaryDetector(grid, data_rows, profile, block_starts)
    edge_rows = detector.find_edge_rows()
    labelled_rows = detector.find_labelled_rows()
    indices = sorted(row for row in edge_rows | labelled_rows if not is_forced_data[row])
    rows = [
        replace(row, index=i)
        for i, row in zip(indices, GridRow.read_rows(grid, data_rows[indices]), strict=True)
    ]
    labels = {row.index: _RowLabel.from_row(row) for row in rows}
    mismatch_counts: Counter[_RowLabel] = Counter()
    # Leading rows are retested last, bottom up, so that the summaries below them are already excluded.
    leading_rows = [row for row in rows if row.index < _MAX_LEADING_SUMMARIES]
    for row in [*rows, *reversed(leading_rows)]:
        label = labels[row.index]
        is_category = label.is_definite and mismatch_counts[label] > 5
        if row.index not in detector.summary_rows and not is_category:
            if detector.is_summary(row, label):
                detector.summary_rows.append(row.index)
            else:
                mismatch_counts[label] += 1
    return _classify_candidates(detector, labels)


def _classify_candidates(
    detector: _SummaryDetector, labels: dict[int, _RowLabel]
) -> tuple[list[int], list[int]]:
    """Return the summary rows and the ambiguous rows among the keys of `labels`. The rest are data."""
    match_counts = Counter(labels[row] for row in detector.summary_rows)
    # Where most rows with a label are data, the few that match do so by chance.
    summaries = {
        row
        for row in detector.summary_rows
        if not labels[row].statistics
        or 2 * match_counts[labels[row]] >= min(detector.count_label(labels[row]), _MAX_LABELLED_ROWS)
    }
    ambiguous: set[int] = set()
    for row, label in labels.items():
        if row in summaries or not label.text:
            continue
        follows_summary = row - 1 in summaries or row - 1 in ambiguous
        is_last = row == detector.find_block(row).stop - 1
        if label.statistics and detector.count_label(label) > 1:
            is_ambiguous = 2 * match_counts[label] >= detector.count_label(label)
        elif label.statistics:
            is_ambiguous = (
                (label.is_definite and not label.is_phrase)
                or follows_summary
                or (is_last and len(label.text) > 1)
            )
        else:
            is_trailing = row >= detector.row_count - _MAX_TRAILING_SUMMARIES and any(
                labels[r].text for r in summaries if r == row - 1
            )
            is_ambiguous = is_trailing and detector.is_unlike_data(label) and detector.count_label(label) == 1
        if is_ambiguous:
            ambiguous.add(row)

    def is_at_edge(row: int) -> bool:
        block = detector.find_block(row)
        non_data_rows = summaries | ambiguous
        return all(r in non_data_rows for r in range(row, block.stop)) or all(
            r in non_data_rows for r in range(block.start, row)
        )

    interior_rows = {row for row in summaries if not labels[row].is_definite and not is_at_edge(row)}
    return sorted(summaries - interior_rows), sorted(ambiguous | interior_rows)
