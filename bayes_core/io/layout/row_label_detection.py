"""Detection of the column that identifies a table's rows."""

import re
from collections.abc import Collection

import pandas as pd

from bayes_core.formatting import truncate_text
from bayes_core.io.types.column_values import format_level

_SAMPLE_SIZE = 5000
_MIN_DISTINCT_FRACTION = 0.9
_ID_WORDS = {
    "id",
    "identifier",
    "no",
    "nr",
    "subject",
    "subj",
    "patient",
    "participant",
    "respondent",
    "case",
}
_WORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def find_label_column(table: pd.DataFrame, excluded: Collection[str] = ()) -> str | None:
    """Return the first column not in `excluded` whose values are nearly all distinct, or None.

    Text columns are tried first, and then integer columns that are named like an identifier.
    """
    sample = table[:_SAMPLE_SIZE]
    text_columns = [name for name in sample if sample[name].dtype == "str"]
    id_columns = [name for name in sample if _is_numeric_id(str(name), sample[name])]
    candidates = (
        name
        for name in (*text_columns, *id_columns)
        if sample[name].nunique() >= _MIN_DISTINCT_FRACTION * len(sample)
    )
    return next((str(name) for name in candidates if name not in excluded), None)


def format_label(table: pd.DataFrame, column: str | None, index: int) -> str:
    """Return the label in `column` of the row at `index`, or an empty string if there is none.

    A label of digits is prefixed with the column's name.
    """
    if column is None or pd.isna(value := table[column].iloc[index]):
        return ""
    label = truncate_text(format_level(value), 40)
    return f"{truncate_text(column, 20)} {label}" if label.isdigit() else label


def _is_numeric_id(name: str, column: pd.Series) -> bool:
    last_word = "".join(_WORD_PATTERN.findall(name)[-1:]).lower()
    return last_word in _ID_WORDS and column.dtype == float and bool((column.dropna() % 1 == 0).all())
