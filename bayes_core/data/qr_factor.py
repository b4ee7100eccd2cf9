"""The reduction of all rows to one small triangular factor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayes_core import limits
from bayes_core.array_utils import (
    Array,
    compute_null_space,
    compute_square_r_factor,
    freeze_arrays,
    set_read_only,
)
from bayes_core.errors import InputError
from bayes_core.formula.design import validate_magnitude
from bayes_core.tolerances import EPSILON, NEGLIGIBLE_COLUMN


@dataclass(frozen=True)
class QRFactor:
    """The triangular factor of [Z, y − `y_center`], where Z = (X − `x_center`) / `x_scale`.

    Z's columns have a root mean square of one. Without an intercept nothing is centered. Any offset is first
    subtracted from y, and each row is multiplied by the square root of its weight.
    """

    r_factor: Array
    x_center: Array
    y_center: float
    x_scale: Array
    n: int

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def standardize_contrasts(self, contrasts: Array) -> tuple[Array, Array]:
        """Return Z and an offset such that `contrasts`·β = offset + Z·θ, for standardized coefficients θ.

        If `contrasts` has an extra last column, it is the formula's offset, and is added to the result's.
        """
        k = len(self.x_scale)
        intercept_weight = contrasts[:, 0]
        offset = intercept_weight * self.y_center + (contrasts[:, k] if contrasts.shape[1] > k else 0)
        return (contrasts[:, :k] - intercept_weight[:, None] * self.x_center) / self.x_scale, offset

    def uncenter_rows(self, rows: Array) -> Array:
        """Return `rows` of [Z, y − `y_center`] with the centers added back."""
        return np.asarray(rows + rows[..., :1] * np.append(self.x_center / self.x_scale, self.y_center))

    def to_uncentered(self) -> QRFactor:
        """Return the factor of the uncentered rows, for models that may lack the intercept."""
        return QRFactor(
            self.uncenter_rows(self.r_factor), np.zeros_like(self.x_center), 0.0, self.x_scale, self.n
        )

    @cached_property
    def column_tolerance(self) -> Array:
        """The magnitude below which a column of Z is rounding error, which grows with its mean."""
        return np.asarray(np.maximum(NEGLIGIBLE_COLUMN, 8 * EPSILON * np.abs(self.x_center) / self.x_scale))

    @cached_property
    def null_space(self) -> Array:
        """An orthonormal basis of the directions of θ that the data do not identify."""
        null_basis = compute_null_space(self.r_factor[:-1, :-1] / self.column_tolerance, np.sqrt(self.n))
        return set_read_only(
            np.linalg.qr(null_basis / self.column_tolerance[:, None])[0] if null_basis.size else null_basis
        )


def compute_qr_factor(
    fill_rows: Callable[[slice, Array], object],
    n: int,
    names: Sequence[str],
    has_intercept: bool,
    weights: Array | None,
) -> QRFactor:
    """Compute the triangular factor of [X y] by blocked QR decomposition.

    It has `n` rows and the columns `names`. `fill_rows(rows, out)` writes the slice `rows` into `out`.
    Any `weights` have a mean of one.
    """
    column_count = len(names)
    block = np.empty((min(n, max(2**16 // column_count, 4 * column_count)), column_count), order="F")
    center = np.zeros(column_count)
    r_factor = np.zeros((column_count, column_count), order="F")
    lapack_block_size = min(column_count, 4 if column_count < 64 else 16)
    for start in range(0, n, len(block)):
        rows = block[: n - start]
        row_slice = slice(start, start + len(rows))
        fill_rows(row_slice, rows)
        if not -limits.MAX_MAGNITUDE <= rows.min() <= rows.max() <= limits.MAX_MAGNITUDE:
            validate_magnitude(rows, names)
        if has_intercept and start == 0:
            # Any center within the data's range avoids cancellation. The factor gives the exact means.
            center[1:] = rows[0, 1:] + (rows[:, 1:] - rows[0, 1:]).mean(axis=0)
        rows -= center
        if weights is not None:
            rows *= np.sqrt(weights[row_slice, None])
        r_factor = lapack.dtpqrt(0, lapack_block_size, r_factor, rows, True, True)[0]
    if has_intercept:
        center[1:] += r_factor[0, 1:] / r_factor[0, 0]
        r_factor[0, 1:] = 0

    column_rms = np.hypot.reduce(r_factor, axis=0) / np.sqrt(n)
    is_constant = column_rms <= 8 * EPSILON * np.abs(center)
    if (is_tiny := ~is_constant & (column_rms < 1 / limits.MAX_MAGNITUDE)).any():
        name = names[int(is_tiny.argmax())]
        raise InputError(f"'{name}' varies by under {1 / limits.MAX_MAGNITUDE:g}. Use smaller units.")
    r_factor[:, is_constant] = 0
    scale = np.where(is_constant, np.where(center == 0, 1, np.abs(center)), column_rms)[:-1]
    return QRFactor(
        compute_square_r_factor(r_factor / np.append(scale, 1)), center[:-1], float(center[-1]), scale, n
    )
