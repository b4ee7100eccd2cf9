"""The three column types (number, text and date), and conversions of their values."""

from datetime import date, datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from bayes_core.array_utils import Array
from bayes_core.io.reading_options import ColumnType

_MICROSECONDS_PER_DAY = 86_400e6


def infer_column_type(column: pd.Series) -> ColumnType:
    """Return whether `column` holds numbers, dates or text. Booleans and complex numbers count as text."""
    if column.dtype == object:
        inferred = types.infer_dtype(column)
        if inferred in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
            return "number"
        return "date" if inferred in ("date", "datetime", "datetime64") else "text"
    if column.dtype.kind == "M":
        return "date"
    return "number" if types.is_numeric_dtype(column.dtype) and column.dtype.kind not in "bc" else "text"


def as_timestamps(dates: pd.Series | Array) -> Array:
    """Convert `dates` to `datetime64[us]`. Dates with a time zone are converted to UTC."""
    timestamps = pd.to_datetime(pd.Series(dates), utc=True, format="ISO8601")
    return np.asarray(timestamps.dt.tz_localize(None), "datetime64[us]")


def as_days(dates: pd.Series | Array) -> Array:
    """Convert `dates` to days since 1 January 1970, as R does."""
    return np.asarray((as_timestamps(dates) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))


def from_days(days: Array | float) -> Array:
    """Convert `days` since 1 January 1970 to timestamps, rounded to the millisecond."""
    return np.asarray(np.round(np.multiply(days, _MICROSECONDS_PER_DAY), -3).astype("datetime64[us]"))


def is_iso_date(value: object) -> bool:
    """Return whether `value` is a date or a date and time in ISO 8601 format."""
    try:
        datetime.fromisoformat(value)  # type: ignore[arg-type]
    except TypeError, ValueError:
        return False
    return True


def is_single_precision(column: pd.Series) -> bool:
    """Return whether the column holds floats of fewer than 64 bits."""
    return column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) < 8


def widen_column(column: pd.Series) -> pd.Series:
    """Return single-precision values as the doubles of their shortest decimals: 0.2, not 0.200000003.

    Whole numbers stay exact, though the shortest decimal of 123456792 is 123456790. Any other column is
    returned as it is.
    """
    if not is_single_precision(column):
        return column
    stored = column.to_numpy(np.float16 if column.dtype == np.float16 else np.float32, na_value=np.nan)
    widened = stored.astype(float)
    pending = np.flatnonzero(stored > np.floor(stored))
    scale = 10 ** (np.finfo(stored.dtype).precision - 1 - np.floor(np.log10(np.abs(widened[pending]))))
    # Single precision always preserves six significant digits, and nine always distinguish its values.
    for _ in range(4):
        rounded = np.rint(widened[pending] * scale) / scale
        is_same = rounded.astype(stored.dtype) == stored[pending]
        widened[pending[is_same]] = rounded[is_same]
        pending, scale = pending[~is_same], 10 * scale[~is_same]
    return pd.Series(widened, column.index)


def format_level(value: Any) -> str:
    """Return the name of the category `value`.

    4, 4.0 and "4" have the same name, and a date at midnight is written without its time.
    """
    if isinstance(value, date | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, Real) else str(value)


def as_text(column: pd.Series) -> pd.Series:
    """Convert the values of `column` to category names, keeping missing values."""
    codes, values = pd.factorize(column)
    names = np.array([*map(format_level, values), None], dtype=object)
    return pd.Series(names[codes], dtype="str")


def normalize_column(column: pd.Series) -> pd.Series:
    """Convert `column` to a dtype that scenario files store: float, datetime, string or categorical."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = as_text(column)
        order = dict.fromkeys(map(format_level, column.cat.remove_unused_categories().cat.categories))
        return pd.Series(pd.Categorical(names, pd.Index(order, dtype="str")))
    match infer_column_type(column):
        case "number":
            column = widen_column(column)
            return column if column.dtype == float else pd.Series(column.to_numpy(float, na_value=np.nan))
        case "date":
            return pd.Series(as_timestamps(column))
    return column.astype("str")
