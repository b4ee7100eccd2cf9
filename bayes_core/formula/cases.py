"""Conversion and validation of cases: predictor values given as a table, columns or records."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_list, format_quoted_list
from bayes_core.frozen_record import FROZEN, Name
from bayes_core.io.dataframe_interchange import Table, as_pandas
from bayes_core.io.types.column_values import format_level, widen_column

Cases = Table | Mapping[str, Any] | Sequence[Mapping[str, Any]]
Labels = Sequence[object] | Array
# `Case` is the serialised form of one case, and `Value` that of one of its values.
Value = Annotated[
    float | Name | None, BeforeValidator(lambda v: format_level(v) if isinstance(v, date) else v)
]
Case = Annotated[dict[Name, Value], Field(max_length=limits.MAX_TABLE_COLUMNS), FROZEN]


def as_columns(cases: Cases) -> tuple[dict[str, Array], int]:
    """Return a copy of `cases` as one array per column, and the number of cases."""
    cases = as_pandas(cases)
    if isinstance(cases, Mapping):
        columns = {str(name): _to_object_array(values) for name, values in cases.items()}
        shapes = {column.shape for column in columns.values()}
        if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
            raise InputError(
                "The cases' columns must be one-dimensional and of equal length, but their shapes are "
                f"{format_list(sorted(shapes))}."
            )
        return columns, shapes.pop()[0] if shapes else 0
    if isinstance(cases, pd.DataFrame):
        if len(set(map(str, cases.columns))) < cases.shape[1]:
            raise InputError("The cases have two columns of the same name. Rename or remove one.")
        columns = {str(name): widen_column(column).to_numpy(copy=True) for name, column in cases.items()}
        return columns, len(cases)
    if isinstance(cases, list | tuple) and all(isinstance(case, Mapping) for case in cases):
        names = dict.fromkeys(name for case in cases for name in case)
        return as_columns({name: [case.get(name) for case in cases] for name in names})[0], len(cases)
    raise InputError("Give the cases as a DataFrame, a dict of columns or a list of dicts.")


def count_cases(cases: Cases) -> int:
    """Return the number of cases."""
    return make_case_slicer(cases)[0]


def make_case_slicer(cases: Cases) -> tuple[int, Callable[[slice], Cases]]:
    """Return the number of cases, and a function that selects a slice of them without copying the rest."""
    cases = as_pandas(cases)
    if isinstance(cases, pd.DataFrame):
        return len(cases), lambda block: cases if block == slice(None) else cases.iloc[block]
    if isinstance(cases, list | tuple):
        return len(cases), lambda block: cases[block]
    if (
        isinstance(cases, Mapping)
        and len(lengths := set(map(_get_column_length, cases.values()))) == 1
        and 0 not in lengths
    ):
        indexers: dict[str, Any] = {name: getattr(values, "iloc", values) for name, values in cases.items()}
        return lengths.pop(), lambda block: {name: values[block] for name, values in indexers.items()}
    columns, case_count = as_columns(cases)
    return case_count, lambda block: {name: values[block] for name, values in columns.items()}


def _get_column_length(values: Any) -> int:
    is_column = isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) == 1
    return len(values) if is_column else 0


def _to_object_array(values: Any) -> Array:
    if getattr(values, "dtype", None) == np.float32 and np.ndim(values) == 1:
        values = widen_column(pd.Series(values))
    # NumPy would turn dates in nanoseconds into plain integers.
    is_datetime = isinstance(values, np.ndarray) and values.dtype.kind == "M"
    return np.array(values.astype("datetime64[us]") if is_datetime else values, dtype=object, ndmin=1)


def parse_case_numbers(name: str, values: Array, kind: str, labels: Labels) -> Array:
    """Convert the `values` of column `name` to floats, rejecting missing and non-numeric values.

    An error identifies the case by the noun `kind`, such as "guess", and by its entry in `labels`.
    """
    validate_not_missing(name, pd.isna(values), kind, labels)
    try:
        return values.astype(float)
    except TypeError, ValueError, OverflowError:
        invalid_index = int(pd.to_numeric(pd.Series(values.astype(str)), errors="coerce").isna().argmax())
        raise InputError(
            f"{kind.capitalize()} {labels[invalid_index]} has {format_quoted_list([values[invalid_index]])} "
            f"for '{name}', which needs a number."
        ) from None


def validate_not_missing(name: str, is_missing: Array, kind: str, labels: Labels) -> None:
    """Raise `InputError` for the first case in `is_missing`, identified by `kind` and `labels`."""
    if is_missing.any():
        label = labels[int(is_missing.argmax())]
        raise InputError(f"{kind.capitalize()} {label} has no value for '{name}'. Fill it in, or remove it.")
