"""Filters that select rows by the values of one column."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_list
from bayes_core.formula.cases import Value
from bayes_core.formula.column_coding import to_numeric_array
from bayes_core.frozen_record import Name, Record
from bayes_core.io.types.column_values import (
    as_days,
    format_level,
    infer_column_type,
    is_iso_date,
    widen_column,
)

_Levels = Annotated[
    tuple[Annotated[Name, BeforeValidator(format_level)], ...], Field(max_length=limits.MAX_DESIGN_COLUMNS)
]


class Filter(Record):
    """A condition on one column that a row must satisfy to be used.

    An omitted field imposes no condition. A row with a missing value passes `without`, and fails every other
    condition.

    Parameters
    ----------
    column : str
        The name of the column.
    low, high : float, date or str, optional
        The inclusive limits: numbers, or dates such as "2026-03-31". A `high` date with no time includes
        that whole day.
    only : sequence
        The values to keep. If it is empty, all values are kept.
    without : sequence
        The values to exclude.

    Raises
    ------
    InputError
        If a field is invalid, such as a limit that is neither a number nor a date.
    """

    column: Name
    low: Value = None
    high: Value = None
    only: _Levels = ()
    without: _Levels = ()

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if any(isinstance(bound, str) and not is_iso_date(bound) for bound in (self.low, self.high)):
            raise ValueError("a limit must be a number, or a date written as 2026-03-31")
        return self

    @property
    def is_range(self) -> bool:
        """Whether `low` or `high` is set."""
        return self.low is not None or self.high is not None

    def compute_mask(self, column: pd.Series) -> Array:
        """Return a boolean array that marks the values of `column` that pass the filter."""
        column = widen_column(column)
        mask = np.ones(len(column), dtype=bool)
        if self.is_range:
            is_date = infer_column_type(column) == "date"
            if any(isinstance(bound, str) != is_date for bound in self._bounds):
                expected_type = "dates, written as 2026-03-31" if is_date else "numbers"
                raise InputError(
                    f"The limits of a filter on '{self.column}' must be {expected_type}.", [self.column]
                )
            values = to_numeric_array(self.column, column)
            # A last day counts whole, whatever the time of day.
            is_date_only = isinstance(self.high, str) and ":" not in self.high
            mask &= values >= _parse_bound(self.low, -np.inf)
            mask &= (np.floor(values) if is_date_only else values) <= _parse_bound(self.high, np.inf)
        if self.only or self.without:
            codes, levels = pd.factorize(column)
            only, without = set(self.only), set(self.without)
            level_mask = [
                name not in without and (name in only or not only) for name in map(format_level, levels)
            ]
            # A missing value has the code -1, which selects the last entry.
            mask &= np.array([*level_mask, not only])[codes]
        return mask

    @property
    def _bounds(self) -> list[float | str]:
        return [bound for bound in (self.low, self.high) if bound is not None]

    def __str__(self) -> str:
        parts = []
        if self.low is not None:
            parts.append(f"from {format_level(self.low)}")
        if self.high is not None:
            parts.append(f"up to {format_level(self.high)}")
        if self.only:
            parts.append(f"only {format_list(self.only, conjunction='or')}")
        if self.without:
            parts.append(f"without {format_list(self.without, conjunction='or')}")
        return " ".join([self.column, *parts]) if parts else ""


def _parse_bound(bound: float | str | None, default: float) -> float:
    if isinstance(bound, str):
        return float(as_days(np.array([bound]))[0])
    return default if bound is None else bound
