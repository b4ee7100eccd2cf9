"""A conjugate prior in the coordinates of a design's standardized coefficients."""

from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import (
    Array,
    PerFrame,
    append_column,
    compute_null_space,
    compute_square_r_factor,
    freeze_arrays,
    sort_rows_by_key,
    to_per_frame,
)
from bayes_core.tolerances import NEGLIGIBLE_RESIDUAL, PRIOR_RANK_TOLERANCE


@dataclass(frozen=True)
class EncodedPrior:
    """The prior rows[i]·θ ~ N(values[i], d[i]·σ²) for each guess i, with 1/σ² ~ Gamma(a, rate b).

    θ are the standardized coefficients. `reduced_rows` is the guesses' weighted [Z y], reduced to `rank` rows
    that some θ fits exactly, and `guess_rss` is the residual sum of squares Q₀ that the reduction omits. The
    prior is informative in `row_space` and flat in `null_space`. `guess_indices` are zero-based indices among
    all the user's guesses. `values`, `d`, `a` and `b` may have a leading axis of frames.
    """

    rows: Array
    values: Array
    d: Array
    a: PerFrame
    b: PerFrame
    guess_indices: Array
    reduced_rows: Array
    guess_rss: PerFrame
    row_space: Array
    null_space: Array

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @classmethod
    def from_rows(
        cls, rows: Array, values: Array, d: Array, a: PerFrame, b: PerFrame, guess_indices: Array
    ) -> EncodedPrior:
        """Build the prior from the guesses' standardized design `rows`, `values` and variance ratios `d`."""
        k = rows.shape[1]
        if not len(rows):
            return cls(
                rows, values, d, a, b, guess_indices, np.empty((0, k + 1)), 0.0, np.empty((k, 0)), np.eye(k)
            )
        row_space, null_basis = _compute_subspace_bases(rows)
        weighted = append_column(rows @ row_space, values) / np.sqrt(d)[..., None]
        r_factor = compute_square_r_factor(sort_rows_by_key(weighted, d))
        reduced_rows = append_column(r_factor[..., :-1, :-1] @ row_space.T, r_factor[..., :-1, -1])
        residual_norm = np.abs(r_factor[..., -1, -1])
        exceeds_rounding_error = residual_norm > NEGLIGIBLE_RESIDUAL * np.abs(r_factor[..., -1]).max(axis=-1)
        guess_rss = to_per_frame(residual_norm**2 * exceeds_rounding_error)
        return cls(rows, values, d, a, b, guess_indices, reduced_rows, guess_rss, row_space, null_basis)

    @classmethod
    def from_normal(cls, mean: Array, precision_factor: Array, a: PerFrame, b: PerFrame) -> EncodedPrior:
        """Build the prior θ ~ N(`mean`, σ²·(R'R)⁻¹), which has no guesses.

        R is `precision_factor`, and must have full rank.
        """
        k = precision_factor.shape[-1]
        return cls(
            rows=np.empty((0, k)),
            values=np.empty(0),
            d=np.empty(0),
            a=a,
            b=b,
            guess_indices=np.empty(0, int),
            reduced_rows=append_column(precision_factor, (precision_factor @ mean[..., None])[..., 0]),
            guess_rss=0.0,
            row_space=np.eye(k),
            null_space=np.empty((k, 0)),
        )

    @property
    def is_proper(self) -> bool:
        """Whether the prior is proper in every coefficient and in σ²."""
        return not self.null_space.size and bool(np.all(self.a))

    @property
    def rank(self) -> int:
        """The number of directions of θ in which the prior is informative."""
        return int(self.reduced_rows.shape[-2])


def _compute_subspace_bases(rows: Array) -> tuple[Array, Array]:
    """Return bases of the row space and the null space. They ignore d, so no d can change the rank."""
    column_scale = np.maximum(np.linalg.norm(rows, axis=0), 1)
    null_basis = compute_null_space(rows / column_scale, PRIOR_RANK_TOLERANCE)
    if not null_basis.size:
        return np.eye(rows.shape[1]), null_basis
    basis = np.linalg.qr(null_basis / column_scale[:, None], mode="complete")[0]
    return basis[:, null_basis.shape[1] :], basis[:, : null_basis.shape[1]]
