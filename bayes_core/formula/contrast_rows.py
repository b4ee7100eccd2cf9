"""Design rows for linear combinations of coefficients, and for differences between cases."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayes_core.array_utils import Array, is_number
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.formula.cases import Cases, Labels, as_columns, make_case_slicer
from bayes_core.formula.design import Design, validate_magnitude
from bayes_core.formula.formula_parser import build_unknown_column_error


def build_contrast_row(design: Design, weights: Mapping[str, float]) -> Array:
    """Build a design matrix of one row from `weights`, which maps coefficient names to weights."""
    if not hasattr(weights, "items") or not len(weights):
        raise InputError(
            "A contrast must be a non-empty mapping from coefficient names to weights, "
            f"such as {{{design.names[-1]!r}: 1}}."
        )
    row = np.zeros((1, design.width))
    for name, weight in weights.items():
        if name not in design.names:
            raise InputError(
                f"The model has no coefficient {format_quoted_list([name])}. "
                f"It has {format_quoted_list(design.names)}."
            )
        if not is_number(weight):
            raise InputError(f"The weight of {format_quoted_list([name])} must be a number, not {weight!r}.")
        row[0, design.names.index(name)] = weight
    validate_magnitude(row, design.names)
    return row


def build_difference_rows(
    design: Design,
    cases: Mapping[str, Array],
    baselines: Mapping[str, Array],
    labels: Labels,
    kind: str = "case",
) -> Array:
    """Return each case's design row minus that of its baseline.

    A baseline takes its case's value for each predictor that is not in `baselines`. Terms that involve no
    predictor in `baselines` cancel, so predictors that appear only in those terms need no values.
    """
    affected_factors = design.find_affected_factors(baselines)
    rows = design.encode_columns(cases, labels, kind, affected_factors)
    rows -= design.encode_columns({**cases, **baselines}, labels, "baseline", affected_factors)
    return rows


def iter_difference_blocks(design: Design, cases: Cases, baselines: Cases) -> Iterator[Array]:
    """Yield the result of `build_difference_rows` in blocks of bounded size.

    `baselines` holds either one baseline per case, or a single baseline for all cases.
    """
    case_count, slice_cases = make_case_slicer(cases)
    baseline_count, slice_baselines = make_case_slicer(baselines)
    if baseline_count not in (1, case_count):
        raise InputError(
            f"Give one baseline, or one for each of the {case_count:,} cases, and not {baseline_count:,}."
        )
    for block in design.make_block_slices(case_count):
        case_columns, block_size = as_columns(slice_cases(block))
        baseline_columns = as_columns(slice_baselines(slice(None) if baseline_count == 1 else block))[0]
        validate_baseline_columns(design, case_columns, baseline_columns)
        if baseline_count == 1:
            baseline_columns = {
                name: np.broadcast_to(values, block_size) for name, values in baseline_columns.items()
            }
        yield build_difference_rows(design, case_columns, baseline_columns, range(1, case_count + 1)[block])


def validate_baseline_columns(
    design: Design, case: Mapping[str, object], baseline: Mapping[str, object]
) -> None:
    """Raise `InputError` if `baseline` has a column that is neither in `case` nor a predictor.

    A misspelt name would otherwise silently leave the baseline equal to its case.
    """
    for name in baseline:
        if name not in case and name not in design.predictors:
            raise build_unknown_column_error(name, design.predictors)


def build_difference_row(
    design: Design, case: Mapping[str, object], baseline: Mapping[str, object], label: object, kind: str
) -> Array:
    """Return the result of `build_difference_rows` for one case."""
    case_columns, baseline_columns = (as_columns([values])[0] for values in (case, baseline))
    return build_difference_rows(design, case_columns, baseline_columns, [label], kind)
