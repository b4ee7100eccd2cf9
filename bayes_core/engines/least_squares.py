"""Least squares on reduced rows, which may have a leading axis of frames."""

import numpy as np

from bayes_core.array_utils import Array, PerFrame, append_column, compute_square_r_factor, to_per_frame


def solve_least_squares(rows: Array, null_space: Array) -> tuple[Array, Array, PerFrame]:
    """Return the solution, its covariance factor and the residual sum of squares for `rows` = [Z y].

    The solution is constrained to be orthogonal to `null_space`.
    """
    k = rows.shape[-1] - 1
    if null_space.size:
        basis = np.linalg.qr(null_space, mode="complete")[0][:, null_space.shape[1] :]
        rows = append_column(rows[..., :k] @ basis, rows[..., k])
    else:
        basis = np.eye(k)
    r_factor = compute_square_r_factor(rows)
    rss = to_per_frame(r_factor[..., -1, -1] ** 2)
    if not basis.size:
        return np.zeros(k), basis, rss
    # On a triangular matrix this is back-substitution. SciPy's solver would start a second BLAS thread pool.
    solution = np.linalg.solve(
        r_factor[..., :-1, :-1], append_column(np.eye(basis.shape[1]), r_factor[..., :-1, -1])
    )
    if null_space.size:
        solution = basis @ solution
    return solution[..., -1], solution[..., :-1], rss
