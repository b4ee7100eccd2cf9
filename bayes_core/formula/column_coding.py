"""Encoding of a DataFrame column as numbers or as category codes."""

import numpy as np
import pandas as pd

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_count, format_list, format_number, format_quoted_list
from bayes_core.formula.cases import Labels
from bayes_core.formula.expressions import Values, escape_name
from bayes_core.formula.terms import Factor
from bayes_core.io.types.column_values import as_days, format_level, infer_column_type, widen_column

Column = pd.Series


def to_numeric_array(name: str, column: Column) -> Array:
    """Convert `column` to floats, with NaN for missing values and dates as days since 1970."""
    match infer_column_type(column):
        case "number":
            return column.to_numpy(float, na_value=np.nan) if column.dtype != float else column.to_numpy()
        case "date":
            return as_days(column)
    raise InputError(
        f"'{name}' must be numeric here, but it holds {format_quoted_list(column.dropna().head(3))}. "
        "Choose a numeric column, or code this one as numbers.",
        [name],
    )


def validate_domain(label: str, is_defined: Array, values: Values, kind: str, labels: Labels) -> None:
    """Raise `InputError` unless the expression named `label` is defined in every row or case.

    The error quotes the expression's input `values` at the first false entry of `is_defined`, which it
    identifies by the noun `kind` and by `labels`.
    """
    if is_defined.all():
        return
    first_index = int(is_defined.argmin())
    other_count = int((~is_defined).sum()) - 1
    location = f"in {kind} {labels[first_index]}"
    if other_count:
        location += f" (and in {format_count(other_count, 'other')})"
    for name, column in values.items():
        if np.isinf(column[first_index]):
            raise InputError(
                f"'{name}' is infinite: {format_number(column[first_index])} {location}. "
                "Correct the value, or leave it empty.",
                [name],
            )
    value_text = format_list(
        f"'{name}' is {format_number(column[first_index])}" for name, column in values.items()
    )
    raise InputError(
        f"{label} is not defined: {value_text} {location}. "
        "Correct the value, or use the column without that transform.",
        values,
    )


def order_levels(factor: Factor, levels: tuple[str, ...]) -> tuple[str, ...]:
    """Return `levels` in the order that `factor` specifies, with its reference level first."""
    name, reference = factor.column, factor.reference
    if factor.level_order:
        if unlisted := [level for level in levels if level not in factor.level_order]:
            raise InputError(
                f"The levels given for '{name}' lack {format_quoted_list(unlisted)}. "
                "List them too, or filter out their rows."
            )
        levels = tuple(level for level in factor.level_order if level in levels)
    if isinstance(reference, int):
        if not 1 <= reference <= len(levels):
            raise InputError(
                f"In relevel(), a number without quotes is an index from 1 to {len(levels)} into the "
                f"categories of '{name}', so {reference} is out of range. "
                f'For the category itself, write ref = "{reference}".'
            )
        reference = levels[reference - 1]
    if reference is not None and reference not in levels:
        raise InputError(
            f"'{name}' has no category {format_quoted_list([reference])} to be its reference. Use "
            f"{format_quoted_list(levels, conjunction='or')}."
        )
    return tuple(sorted(levels, key=lambda level: level != reference))


def encode_categories(name: str, column: Column) -> tuple[Array, tuple[str, ...]]:
    """Return each row's level index, and the ordered levels. `column` must have no missing values."""
    if infer_column_type(column) == "text" and not isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(str)
    codes, values = pd.factorize(widen_column(column), sort=True)
    if len(values) >= max(0.9 * len(column), 6):
        raise InputError(
            f"'{name}' has {len(values):,} different values in {len(column):,} rows, so it is an identifier "
            f"and not a category. Leave it out of the formula (after a dot, write - {escape_name(name)}).",
            [name],
        )
    if len(values) > limits.MAX_DESIGN_COLUMNS:
        raise InputError(
            f"'{name}' has {len(values):,} categories, past the limit of {limits.MAX_DESIGN_COLUMNS} "
            "columns. Group its categories, or leave it out if it is an identifier.",
            [name],
        )
    return codes, tuple(format_level(value) for value in values)
