"""Array helpers shared by the numerical code.

The closed-form computations accept one prior or a batch of priors. The members of a batch are called
frames, and are stacked along a leading axis.
"""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_core.errors import InputError

type Array = NDArray[Any]
# This is a float, or a column vector with one row per frame.
type PerFrame = Any


def to_per_frame(values: Array) -> PerFrame:
    """Convert a 0-d array to a float, or an array of one value per frame to a column vector."""
    return values[:, None] if values.ndim else float(values)


def append_column(matrix: Array, column: Array) -> Array:
    """Return `matrix` with `column` appended. Either may have a leading frame axis."""
    augmented = np.empty((*np.broadcast_shapes(matrix.shape[:-1], column.shape), matrix.shape[-1] + 1))
    augmented[..., :-1], augmented[..., -1] = matrix, column
    return augmented


def sort_rows_by_key(rows: Array, keys: Array) -> Array:
    """Return `rows` sorted stably by `keys`, which has one key per row and may have a frame axis."""
    order = np.argsort(keys, kind="stable")
    return rows[..., order, :] if order.ndim == 1 else rows[np.arange(len(order))[:, None], order]


def is_number(value: object) -> bool:
    """Return whether `value`, which may have any type, is a finite real number."""
    return isinstance(value, Real) and math.isfinite(value)


def validate_positive(max_value: float, **values: float | None) -> None:
    """Raise `InputError` unless each of `values` is None or from 1 / `max_value` to `max_value`."""
    for name, value in values.items():
        if value is not None and not (is_number(value) and 1 / max_value <= value <= max_value):
            raise InputError(
                f"{name} must be a positive number from {1 / max_value:g} to {max_value:g}, not {value!r}."
            )


def compute_root_mean_square(values: Array) -> float:
    """Compute the root mean square of `values`, or NaN if it is empty.

    The values are never squared, which avoids overflow.
    """
    return float(np.hypot.reduce(values) / len(values) ** 0.5) if len(values) else math.nan


def set_read_only(array: Array) -> Array:
    """Make `array` read-only in place, and return it."""
    array.flags.writeable = False
    return array


def freeze_arrays(instance: object) -> None:
    """Make the array fields of a frozen dataclass read-only, because results are cached and shared."""
    for field in vars(instance).values():
        if isinstance(field, np.ndarray):
            set_read_only(field)


def select_by_mask(mask: Array, if_true: Array, if_false: Array) -> Array:
    """Return `np.where(mask, if_true, if_false)` for finite values, four times faster for a random mask."""
    return np.asarray(mask * if_true + ~mask * if_false)


def pack_row_keys(rows: Array) -> Array:
    """Pack each row of booleans into one scalar key, which sorts much faster than a row."""
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    return np.asarray(packed.view(f"V{packed.shape[1]}").ravel())


def compute_r_factors(matrices: Array) -> Array:
    """Compute the R factor of the QR decomposition of one matrix, or of each in a stack."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def compute_square_r_factor(rows: Array) -> Array:
    """Compute the square upper triangular R with RᵀR = rowsᵀrows, even with fewer rows than columns."""
    *batch_shape, row_count, column_count = rows.shape
    r_factor = np.zeros((*batch_shape, column_count, column_count))
    if row_count:
        r_factor[..., : min(row_count, column_count), :] = compute_r_factors(rows)
    return r_factor


def stack_rows_by_magnitude(prior_rows: Array, data_rows: Array) -> Array:
    """Stack the prior's and the data's rows of [Z y], in decreasing order of their largest entry in |Z|.

    This order keeps the QR decomposition accurate under extreme weights. If `prior_rows` is empty,
    `data_rows` is returned unchanged.
    """
    if not prior_rows.size:
        return data_rows
    rows = np.concatenate(
        [prior_rows, np.broadcast_to(data_rows, (*prior_rows.shape[:-2], *data_rows.shape))], axis=-2
    )
    return sort_rows_by_key(rows, -np.abs(rows[..., :-1]).max(axis=-1))


def compute_null_space(rows: Array, tolerance: float) -> Array:
    """Compute an orthonormal basis, as columns, of the null space of `rows`.

    Singular values of at most `tolerance` count as zero.
    """
    r_factor = compute_square_r_factor(rows)
    # The inverse bounds the smallest singular value, at a tenth of the cost of an SVD.
    has_large_diagonal = np.abs(r_factor.diagonal()).min() > tolerance
    if has_large_diagonal and np.abs(np.linalg.inv(r_factor)).max() < 1 / (len(r_factor) * tolerance):
        return np.empty((len(r_factor), 0))
    _, singular_values, right_vectors = np.linalg.svd(r_factor)
    return np.asarray(right_vectors[singular_values <= tolerance].T)


def subsample_indices(count: int, max_count: int) -> Array:
    """Return at most `max_count` distinct sorted indices below `count`, the same on every call."""
    if count <= max_count:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, max_count, replace=False))


def zero_rounding_error(values: Array) -> Array:
    """Return `values` with zero for each whose magnitude is below 1e-13 times the largest finite one."""
    max_magnitude = np.abs(values).max(initial=0, where=np.isfinite(values))
    return np.where(np.abs(values) < 1e-13 * max_magnitude, 0.0, values)
