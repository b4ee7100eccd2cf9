"""Converts tables of Polars, Arrow and other libraries to pandas through the Arrow C stream interface."""

from typing import Any, Protocol, runtime_checkable

import pandas as pd
import pyarrow as pa

from bayes_core.errors import InputError


@runtime_checkable
class ArrowTable(Protocol):
    """Any object that implements the Arrow C stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Table = pd.DataFrame | ArrowTable


def as_pandas(value: Any) -> Any:
    """Convert another library's table to a DataFrame, and return any other `value` unchanged."""
    if isinstance(value, pd.DataFrame | dict) or not isinstance(value, ArrowTable):
        return value
    try:
        arrow_table = pa.table(value)
    except pa.ArrowException:
        return value  # The stream is not a table, but for example a single column.
    table = arrow_table.to_pandas()
    if arrow_table.schema.pandas_metadata is None:
        # Unordered categories are listed by first appearance, which must not become the level order.
        for index, (_, column) in enumerate(table.items()):
            if isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered:
                table.isetitem(index, column.astype(object).infer_objects())
    return table


def require_dataframe(value: object, description: str) -> pd.DataFrame:
    """Return `value` as a DataFrame, or raise an InputError that refers to it as `description`."""
    table = as_pandas(value)
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"{description} must be a pandas or Polars DataFrame, or an Arrow table. "
            "bayes_core.read_table reads a file as one."
        )
    return table
