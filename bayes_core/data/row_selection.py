"""The selection and weighting of a table's rows, with the reasons for excluding any."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_core import limits
from bayes_core.array_utils import Array, set_read_only
from bayes_core.data.row_filters import Filter
from bayes_core.errors import InputError
from bayes_core.formatting import format_count, format_list, format_number, format_quoted_list
from bayes_core.formula.column_coding import to_numeric_array


class RowSelection:
    """The rows of a table that a model uses.

    `is_selected` marks the rows that are not in `left_out`, pass the filters and have a nonzero weight. Among
    those, `row_indices` are the complete rows, and `missing_counts` counts the missing values by column.
    `weights` are the complete rows' weights divided by `mean_weight`, or None if there is no weight column.
    """

    def __init__(
        self,
        row_count: int,
        missing_masks: Mapping[str, Array],
        columns: Mapping[str, pd.Series],
        left_out: Sequence[int],
        filters: Sequence[Filter],
        weight_column: str | None,
    ) -> None:
        if row_count == 0:
            raise InputError("The table has no rows. Add some data under its header.")
        for row in left_out:
            if not (isinstance(row, int | np.integer) and 0 <= row < row_count):
                raise InputError(
                    f"The rows to leave out must be indices from 0 to {row_count - 1:,}, but one is {row!r}."
                )
        self.is_selected = np.ones(row_count, dtype=bool)
        self.left_out = tuple(sorted(set(map(int, left_out))))
        self._reasons: list[str] = []
        if self.left_out:
            self._apply_mask(~np.isin(np.arange(row_count), self.left_out), "by choice", "Put some back.")
        # A filter with no conditions formats as an empty string, and is skipped.
        for row_filter in filter(str, filters):
            self._apply_mask(
                row_filter.compute_mask(columns[row_filter.column]),
                f"by the filter {row_filter}",
                "Widen it, or remove it.",
            )
        if weight_column:
            raw_weights = self._parse_weights(weight_column, columns[weight_column])
            self._apply_mask(raw_weights != 0, "for a weight of zero", "Choose other weights.")
            missing_masks = {**missing_masks, weight_column: np.isnan(raw_weights)}
        self.row_indices = set_read_only(np.flatnonzero(self._find_complete_rows(missing_masks)))
        self.weights: Array | None = None
        self.mean_weight = 1.0
        if weight_column:
            self.mean_weight = float(raw_weights[self.row_indices].mean())
            self.weights = set_read_only(raw_weights[self.row_indices] / self.mean_weight)
        usage_text = f"{format_count(len(self.row_indices), 'row')} used"
        if weight_column:
            usage_text += f", weighted by {weight_column}"
        self.description = "; ".join([usage_text, *self._reasons])

    def _apply_mask(self, mask: Array, reason: str, remedy: str) -> None:
        if dropped_count := np.count_nonzero(self.is_selected & ~mask):
            self._reasons.append(f"{dropped_count:,} left out {reason}")
            self.is_selected &= mask
        if not self.is_selected.any():
            raise InputError(f"Every row is left out {reason}. {remedy}")

    def _parse_weights(self, name: str, column: pd.Series) -> Array:
        weights = to_numeric_array(name, column)
        is_tiny = (weights != 0) & (weights < 1 / limits.MAX_MAGNITUDE)
        if (is_invalid := self.is_selected & (is_tiny | (weights > limits.MAX_MAGNITUDE))).any():
            row_index = int(is_invalid.argmax())
            raise InputError(
                f"The weight '{name}' is {format_number(weights[row_index])} in row {row_index + 1}. "
                "Weights must be zero, or positive "
                f"from {1 / limits.MAX_MAGNITUDE:g} to {limits.MAX_MAGNITUDE:g}.",
                [name],
            )
        return weights

    def _find_complete_rows(self, missing_masks: Mapping[str, Array]) -> Array:
        is_complete = self.is_selected.copy()
        self.missing_counts: dict[str, int] = {}
        for name, is_missing in missing_masks.items():
            if is_missing.any() and (count := int(np.count_nonzero(is_missing & self.is_selected))):
                self.missing_counts[name] = count
                is_complete &= ~is_missing
        sorted_counts = sorted(self.missing_counts.items(), key=lambda item: -item[1])
        counts_text = format_list(
            f"{count:,} in {format_quoted_list([name])}" for name, count in sorted_counts
        )
        if not is_complete.any():
            raise InputError(
                f"No rows are left, because each lacks a value: {counts_text}. "
                "Fill in the values, or leave the emptiest column out of the formula."
            )
        if self.missing_counts:
            dropped_count = np.count_nonzero(self.is_selected & ~is_complete)
            self._reasons.append(f"{dropped_count:,} left out for missing values: {counts_text}")
        return is_complete
