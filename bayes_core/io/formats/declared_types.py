"""Applies a stored column's metadata: value labels, missing ranges, and date or duration formats."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import as_numpy
from bayes_core.io.formats.stored_columns import StoredColumn
from bayes_core.io.formats.time_formats import convert_times
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ColumnOptions, add_hour_codes
from bayes_core.io.types.column_values import (
    format_level,
    infer_column_type,
    is_single_precision,
    widen_column,
)
from bayes_core.io.types.type_inference import TypedColumn
from bayes_core.io.types.type_overrides import retype_column
from bayes_core.io.unicode_normalization import normalize_cells, normalize_text

_MAX_SHARED_LABELS = 20


def interpret_column(name: str, column: StoredColumn, lines: Array, options: ColumnOptions) -> TypedColumn:
    """Return the rows of `column` at `lines`, converted by the file's metadata and then by `options`."""
    values = column.values if len(lines) == len(column.values) else column.values.iloc[lines - 1]
    values, issues = _normalize_values(values.reset_index(drop=True), lines)
    issues += column.issues
    if column.missing_ranges:
        values, missing_issues = _mask_ranges(values, column.missing_ranges, lines)
        issues += missing_issues
    is_labelled = bool(column.value_labels) and options.type != "number"
    if (is_labelled or column.time_format) and options.missing:
        # A missing code may match the stored value as well as the converted value.
        masked = retype_column(name, values, lines, ColumnOptions(missing=options.missing))
        values = masked.values
        issues += [issue for issue in masked.issues if issue.kind == "missing"]
    if is_labelled:
        values, label_issues = _apply_labels(values, _normalize_value_labels(column))
        issues += label_issues
    if column.time_format and values.dtype.kind in "fiu":
        values, time_issues = convert_times(values, column.time_format, lines, options.type == "number")
        issues += time_issues
        options = add_hour_codes(options)
    result = retype_column(name, values, lines, options)
    is_date = infer_column_type(result.values) == "date"
    if is_date and not any(issue.kind == "dates" for issue in result.issues):
        issues.append(ReadIssue(kind="dates"))
    issues = [issue.replace(column=name) for issue in issues if not _is_overridden(issue, options)]
    return TypedColumn(result.values, [*issues, *result.issues])


def _is_overridden(issue: ReadIssue, options: ColumnOptions) -> bool:
    """Return whether `options` undo the conversion that `issue` reports."""
    if issue.kind == "shared label":
        return issue.cells[-1] in options.recode
    return issue.kind in ("declared category", "long integers") and options.type == "number"


def _mask_ranges(
    values: pd.Series, ranges: Sequence[tuple[Any, Any]], lines: Array
) -> tuple[pd.Series, list[ReadIssue]]:
    is_missing = np.logical_or.reduce([values.between(*bounds).to_numpy(bool) for bounds in ranges])
    if not is_missing.any():
        return values, []
    cells = map(format_level, values[is_missing].unique()[:100])
    return values.mask(is_missing), [ReadIssue.from_lines("declared missing", lines[is_missing], cells)]


def _normalize_values(values: pd.Series, lines: Array) -> tuple[pd.Series, list[ReadIssue]]:
    """Widen single-precision numbers to double precision, and normalize text to NFC."""
    if is_single_precision(values):
        widened = widen_column(values)
        return widened, [] if widened.equals(values.astype(float)) else [ReadIssue(kind="single precision")]
    is_category = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype == "str"
    if not is_category and values.dtype != "str":
        return values, []
    cells = pa.array(values.astype("str"), from_pandas=True)
    normalized = normalize_cells(cells)
    if not (is_changed := as_numpy(pc.not_equal(cells, normalized).fill_null(False))).any():
        return values, []
    text = pd.Series(normalized, dtype="str")
    if is_category:
        text = text.astype(
            pd.CategoricalDtype(list(dict.fromkeys(map(normalize_text, values.cat.categories))))
        )
    return text, [ReadIssue.from_lines("normalized", lines[is_changed], text[is_changed][:100])]


def _normalize_value_labels(column: StoredColumn) -> dict[Any, str]:
    is_text = column.values.dtype == "str"
    return {
        normalize_text(code) if isinstance(code, str) else code: normalize_text(label).strip()
        for code, label in column.value_labels.items()
        # The labels of Stata's missing values, such as .a, have letters or NaN for codes.
        if isinstance(code, str) == is_text and not pd.isna(code)
    }


def _apply_labels(codes: pd.Series, labels: Mapping[Any, str]) -> tuple[pd.Series, list[ReadIssue]]:
    """Return labelled categories in code order, or `codes` if most distinct codes have no label."""
    observed_codes = sorted(codes.dropna().unique())
    if not observed_codes or 2 * sum(code in labels for code in observed_codes) < len(observed_codes):
        return codes, []
    # Declared but unobserved codes are included, so that files with the same labels get the same level names.
    names = {code: labels.get(code) or format_level(code) for code in (*observed_codes, *labels)}
    codes_by_name = defaultdict(list)
    used_names = set(names.values())
    issues = []
    for code, name in names.items():
        codes_by_name[name].append(code)
    for label in dict.fromkeys(names[code] for code in observed_codes):
        if len(shared_codes := codes_by_name[label]) > 1:
            for code in shared_codes:
                while names[code] in used_names:
                    names[code] += f" ({format_level(code)})"
                used_names.add(names[code])
            issues.append(
                ReadIssue.from_lines("shared label", [], [label, *(names[code] for code in shared_codes)])
            )
    levels = [names[code] for code in observed_codes]
    return pd.Series(pd.Categorical(codes.map(names), levels)), issues[:_MAX_SHARED_LABELS]
