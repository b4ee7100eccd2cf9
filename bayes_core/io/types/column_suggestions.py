"""Detection of values that are read unchanged, but that the user may want to recode."""

import unicodedata

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.io.read_issues import ReadIssue

_CODE_MAGNITUDES = np.array(
    [9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9998, 9999, 99999, 999999, 99.9, 999.9]
)
_MISSING_CODES = np.concatenate(
    [_CODE_MAGNITUDES[1:], -_CODE_MAGNITUDES, [-1, -7, -8, -9.99, -99.99, -999.99]]
)
MAX_COMPARED_LABELS = 1_000


def detect_missing_codes(name: str, values: Array, lines: Array) -> list[ReadIssue]:
    """Return an issue for each conventional missing-value code, such as −99, far from the other `values`."""
    if np.fmin.reduce(values) not in _MISSING_CODES and np.fmax.reduce(values) not in _MISSING_CODES:
        return []
    is_code = np.isin(values, _MISSING_CODES)
    other_values = values[~is_code & np.isfinite(values)]
    if len(other_values) < 3:
        return []
    low, high = float(other_values.min()), float(other_values.max())
    margin = max(high - low, 1) / 2
    return [
        ReadIssue.from_lines("likely missing", lines[values == code], [f"{code:g}"], column=name)
        for code in np.unique(values[is_code])
        if code > high + margin or code < low - margin or (code < -1 and low >= 0)
    ]


def canonicalize_label(label: str) -> str:
    """Return `label` with its Unicode form, case and spacing normalised, and without trailing full stops."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())


def detect_label_variants(name: str, labels: list[str]) -> list[ReadIssue]:
    """Return an issue for the `labels` that differ only in case, spacing or a trailing full stop."""
    is_duplicate = pd.Series(list(map(canonicalize_label, labels)), dtype=object).duplicated(keep=False)
    variants = sorted(
        (label for label, is_variant in zip(labels, is_duplicate, strict=True) if is_variant),
        key=canonicalize_label,
    )
    return [ReadIssue.from_lines("twins", [], variants, column=name)] if variants else []


def build_variant_recoding(column: pd.Series) -> dict[str, str]:
    """Return a mapping from each variant of a label in `column` to its most frequent spelling."""
    preferred_spellings: dict[str, str] = {}
    labels = [str(label) for label in column.value_counts().index]
    recoding = {label: preferred_spellings.setdefault(canonicalize_label(label), label) for label in labels}
    return {label: spelling for label, spelling in recoding.items() if label != spelling}
