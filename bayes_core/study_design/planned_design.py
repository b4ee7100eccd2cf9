"""Computes the information about the coefficients in one row of a planned study."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayes_core.array_utils import (
    Array,
    append_column,
    compute_null_space,
    compute_square_r_factor,
    is_number,
)
from bayes_core.data.model_frame import Predictors
from bayes_core.elicitation.suggested_comparisons import get_group_levels
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.least_squares import solve_least_squares
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.io.types.column_values import format_level
from bayes_core.tolerances import NEGLIGIBLE_COLUMN

# An allocation maps a predictor's name to each of its groups' relative share of the rows.
Allocation = Mapping[str, Mapping[str, float]]

_factor_cache: WeakKeyDictionary[Predictors, tuple[str, Array]] = WeakKeyDictionary()


def compute_unit_information(data: Predictors, allocation: Allocation | None) -> Belief:
    """Return a distribution whose variances, in units of σ², are n times those of least squares on n rows.

    The rows are like those of `data`, reweighted by `allocation` if it is given.
    """
    if not allocation:
        r_factor, null_basis = data.qr.r_factor[:-1, :-1], data.qr.null_space
    else:
        if data not in _factor_cache or _factor_cache[data][0] != repr(allocation):
            _factor_cache[data] = repr(allocation), _compute_allocated_factor(data, allocation)
        r_factor = _factor_cache[data][1]
        null_basis = compute_null_space(r_factor, NEGLIGIBLE_COLUMN * data.n**0.5)
    mode, covariance_factor, _ = solve_least_squares(
        append_column(r_factor / data.n**0.5, np.zeros(len(r_factor))), null_basis
    )
    return Belief(data, mode, covariance_factor, null_basis, 0, 0)


def _compute_allocated_factor(data: Predictors, allocation: Allocation) -> Array:
    """Return the R factor of the planned rows, weighted so that each group has its share in `allocation`."""
    if not isinstance(allocation, Mapping) or len(allocation) != 1:
        raise InputError(
            "allocation must map one predictor to the shares of its groups, "
            'as in {"arm": {"new": 2, "old": 1}}.'
        )
    ((name, raw_shares),) = allocation.items()
    groups = list(map(format_level, get_group_levels(data, name)))
    shares = (
        {format_level(group): share for group, share in raw_shares.items()}
        if isinstance(raw_shares, Mapping)
        else {}
    )
    if (
        not groups
        or set(shares) != set(groups)
        or not all(is_number(share) and share >= 0 for share in shares.values())
        or not any(shares.values())
    ):
        expected = (
            f"a share, zero or more, for each of {format_quoted_list(groups)}"
            if groups
            else "a predictor with groups"
        )
        raise InputError(f"The allocation of '{name}' needs {expected}.", [name])
    is_category = name in data.design.levels
    codes = (
        data.variables[name, True] if is_category else pd.factorize(data.variables[name, False], sort=True)[0]
    )
    row_weights = (np.array([shares[group] for group in groups]) / np.bincount(codes))[codes]
    sqrt_weights = np.sqrt(row_weights / row_weights.mean() / data.covariance.relative_variances)
    r_factor = np.empty((0, len(data.design.names)))
    offset = 0
    for rows, _ in data.iter_blocks():
        weighted = data.qr.standardize_contrasts(rows)[0] * sqrt_weights[offset : offset + len(rows), None]
        offset += len(rows)
        r_factor = compute_square_r_factor(np.vstack([r_factor, weighted]))
    return r_factor
