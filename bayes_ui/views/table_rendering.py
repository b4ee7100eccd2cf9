"""Tables are rendered as HTML and CSV, with text escaped so that it is never read as markup or a formula."""

import codecs
import io
import re
from html import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayes_core.app_api import choose_significant_digits, format_level, format_number

_MAX_COLUMNS = 60
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first. One that
# splits on semicolons or tabs also starts a cell after each of those, whatever quotes surround it.
_FORMULA_START_PATTERN = re.compile(r'(?:^|[;\t\r\n])(?=[\s"]*[=+@-])')
_LONG_TEXT_ATTRIBUTE = ' class="text long"'


_COLUMN_LABELS = {
    "bayes_factor": "Bayes factor",
    "log_bayes_factor": "log Bayes factor",
    "error": "Monte Carlo error",
    "hpd_lower": "shortest, lower",
    "hpd_upper": "shortest, upper",
    "in_scales": "in posterior scales",
    "likely_factor": "likely factor",
    "log_score": "log score",
    "moves_most": "moves most",
    "new_lower": "new, lower",
    "new_upper": "new, upper",
    "out_of_range": "far outside the data",
    "p_above": "chance above it",
    "p_positive": "chance above 0",
    "p_value": "p-value",
    "prior_inclusion": "prior inclusion",
    "share_above": "share above",
    "tail_error": "error of a tail",
}


def _flatten_index(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with its index as the first column, unless that is an unnamed integer index."""
    if table.index.name is None and table.index.dtype.kind == "i":
        return table
    return table.reset_index(names=[str(table.index.name or "")], allow_duplicates=True)


def _format_cell(value: object, column_name: str, digits: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "" if pd.isna(value) else format_level(value)
    if value == float("inf") and column_name in ("sd", "mean"):
        return "does not exist"
    return str(int(value)) if value.is_integer() and abs(value) < 1e4 else format_number(value, digits)


def to_html(table: pd.DataFrame, digits: int = 4, max_rows: int = 300, verbatim: bool = False) -> str:
    """Render the first `max_rows` rows of `table` as HTML, with at least `digits` significant digits.

    Unless `verbatim` is true, the column names of bayes_core are replaced by readable labels.
    """
    visible = _flatten_index(table.iloc[:max_rows, :_MAX_COLUMNS])
    names = [str(name) for name in visible.columns]
    attributes = ["" if dtype.kind in "fi" else ' class="text"' for dtype in visible.dtypes]
    head = "".join(
        f"<th{attribute}>{escape(name if verbatim else _COLUMN_LABELS.get(name, name))}</th>"
        for attribute, name in zip(attributes, names, strict=True)
    )
    body = []
    for values in visible.to_numpy(dtype=object).tolist():
        row = dict(zip(names, values, strict=True))
        # A narrow interval far from zero needs more digits than usual to show that it has any width.
        has_interval = isinstance(row.get("lower"), float) and isinstance(row.get("upper"), float)
        row_digits = (
            max(digits, choose_significant_digits(row["upper"], row["upper"] - row["lower"]))
            if has_interval
            else digits
        )
        texts = [_format_cell(value, name, row_digits) for name, value in zip(names, values, strict=True)]
        cells = (
            f"<td{_LONG_TEXT_ATTRIBUTE if len(text) > 24 else attribute}>{escape(text)}</td>"
            for attribute, text in zip(attributes, texts, strict=True)
        )
        body.append(f"<tr>{''.join(cells)}</tr>")
    is_truncated = len(table) > max_rows or table.shape[1] > _MAX_COLUMNS
    caption = (
        f"<caption>The start of {len(table):,} rows and {table.shape[1]} columns.</caption>"
        if is_truncated
        else ""
    )
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{''.join(body)}</tbody></table>"


def _escape_formula(value: object) -> object:
    return _FORMULA_START_PATTERN.sub(r"\g<0>'", value) if isinstance(value, str) else value


def _prepare_column(column: pd.Series) -> pd.Series:
    """Escape formulas in text, and convert whole numbers, such as IDs, so that they have no decimal point."""
    if column.dtype.kind == "f":
        values = column.dropna()
        if (values.abs().lt(2**53) & (values % 1 == 0)).all():
            return column.astype("Int64")
    return column if column.dtype.kind in "fibM" else column.map(_escape_formula)


def to_csv(table: pd.DataFrame) -> bytes:
    """Render `table` as UTF-8 CSV, with the byte order mark that Excel needs to detect the encoding."""
    flattened = _flatten_index(table)
    header = [str(_escape_formula(str(name))) for name in flattened.columns]
    if (flattened.dtypes == np.float64).all():
        # Arrow writes many numbers ten times faster than pandas.
        arrow_table = pa.table(
            [pa.array(column, from_pandas=True) for _, column in flattened.items()], header
        )
        buffer = io.BytesIO()
        buffer.write(codecs.BOM_UTF8)
        pyarrow.csv.write_csv(arrow_table, buffer, pyarrow.csv.WriteOptions(batch_size=256))
        return buffer.getvalue()
    columns = [_prepare_column(column) for _, column in flattened.items()]
    return pd.concat(columns, axis=1).to_csv(index=False, header=header).encode("utf-8-sig")
