"""Application of a user's column options to a column that already has a type."""

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import RawColumn
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ColumnOptions
from bayes_core.io.table_keywords import MISSING_TOKENS
from bayes_core.io.types import column_suggestions
from bayes_core.io.types.column_values import as_text, format_level, infer_column_type
from bayes_core.io.types.number_parsing import Dialect
from bayes_core.io.types.type_inference import TypedColumn, convert_column


def retype_column(
    name: str, column: pd.Series, lines: Array, options: ColumnOptions, keep_type: bool = True
) -> TypedColumn:
    """Apply `options` to `column`.

    If `keep_type` is false, the type is inferred again, so text may become numbers or dates.
    """
    current_type = infer_column_type(column)
    # Setting the type explicitly, even to text, discards a stored order of categories.
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and options.type is None
    is_unchanged = options.type is None and not options.missing and not options.recode
    if is_unchanged and keep_type:
        return TypedColumn(column, _build_suggestions(name, column, lines))

    if current_type == "number":
        numbers = column.to_numpy(float, na_value=np.nan, copy=True)
        cells = RawColumn(pa.chunked_array([pa.nulls(len(column), pa.string())]), numbers)
    else:
        cells = RawColumn(
            pa.chunked_array([pa.array(as_text(column).to_numpy(object), pa.string(), from_pandas=True)])
        )
    if keep_type and options.type is None:
        options = options.replace(type=current_type)
    if options.type == current_type == "text" and keep_type:
        # The file marks its missing values explicitly, so the stored text "NA" is a label.
        options = options.replace(
            labels=[code for code in MISSING_TOKENS if code and code not in options.missing]
        )
    result = convert_column(name, cells, lines, options, Dialect(None))
    if is_ordered:
        order = (options.recode.get(level, level) for level in map(format_level, column.cat.categories))
        observed = set(result.values.dropna())
        levels = [level for level in dict.fromkeys(level.strip() for level in order) if level in observed]
        return TypedColumn(pd.Series(pd.Categorical(result.values, levels)), result.issues)
    return result


def _build_suggestions(name: str, column: pd.Series, lines: Array) -> list[ReadIssue]:
    match infer_column_type(column):
        case "number":
            return column_suggestions.detect_missing_codes(
                name, column.to_numpy(float, na_value=np.nan), lines
            )
        case "text" if len(labels := column.dropna().unique()) <= column_suggestions.MAX_COMPARED_LABELS:
            return column_suggestions.detect_label_variants(name, [format_level(label) for label in labels])
    return []
