"""Builds the changes to the reading options that resolve a read issue or apply its suggestion."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ColumnOptions, ReadingOptions
from bayes_core.io.types.column_suggestions import build_variant_recoding

Resolutions = dict[str, Callable[[], ReadingOptions]]


def build_resolutions(
    issue: ReadIssue, options: ReadingOptions, table: pd.DataFrame, has_file: bool
) -> Resolutions:
    """Return a mapping from each resolution's name to a function that returns the updated `options`.

    The mapping is empty if `issue` has no resolution. `has_file` says whether the file can be read again.
    """
    name, cells = issue.column, issue.cells
    column_options = options.columns.get(name, ColumnOptions())

    def build_resolution(**changes: object) -> Callable[[], ReadingOptions]:
        return partial(options.with_column, name, **changes)

    def merge_variants() -> ReadingOptions:
        merges = build_variant_recoding(table[name])
        existing_recode = {
            cell: merges.get(replacement, replacement) for cell, replacement in column_options.recode.items()
        }
        return options.with_column(name, recode=existing_recode | merges)

    as_missing = build_resolution(missing=(*column_options.missing, *cells))
    as_text = build_resolution(type="text")
    match issue.kind:
        case "summary?" | "header?":
            return {
                "drop": partial(options.replace, drop=(*options.drop, *issue.lines)),
                "keep": partial(options.replace, keep=(*options.keep, *issue.lines)),
            }
        case "decimal?":
            return {"point": build_resolution(decimal="."), "comma": build_resolution(decimal=",")}
        case "choices?":
            return {"text": as_text, "comma": build_resolution(decimal=",")}
        case "mark?":
            swapped = {cell: cell.translate(str.maketrans(".,", ",.")) for cell in cells}
            return {
                "swap": build_resolution(recode=column_options.recode | swapped),
                "missing": as_missing,
                "text": as_text,
            }
        case "none?":
            as_zero = build_resolution(recode=column_options.recode | dict.fromkeys(cells, "0"))
            return {"zero": as_zero, "missing": as_missing, "text": as_text}
        case "stray?":
            return {
                "missing": build_resolution(missing=(*column_options.missing, *cells), type="number"),
                "text": as_text,
            }
        case "stray date?" | "stray duration?":
            return {"missing": as_missing, "text": as_text}
        case "day first?":
            return {
                "day": build_resolution(day_first=True),
                "month": build_resolution(day_first=False),
                "text": as_text,
            }
        case "label?":
            return {"label": build_resolution(labels=(*column_options.labels, *cells)), "missing": as_missing}
        case "likely missing":
            return {"missing": as_missing}
        case "twins":
            return {"merge": merge_variants}
        case "shared label":
            return {
                "merge": build_resolution(recode=column_options.recode | dict.fromkeys(cells[1:], cells[0]))
            }
        case "missing" if has_file and table.dtypes[name].kind not in "fM":
            user_codes = options.get_column_options(name).missing
            if default_codes := [cell for cell in cells if cell not in user_codes]:
                return {"label": build_resolution(labels=(*column_options.labels, *default_codes))}
    return {}
