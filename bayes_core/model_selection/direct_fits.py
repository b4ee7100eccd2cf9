"""Direct fits of arbitrary models, computed as batches of small QR factorisations.

A `mask` is a boolean array of shape (model, column) that selects each model's searched columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace

_MAX_SIZE_GAP = 16


@dataclass(frozen=True)
class BatchQR:
    """The QR factorisations of a batch of models, padded to the same number of columns.

    A model's columns are the first `q` entries of its row of `column_order`, as marked by `is_used`. `basis`
    (Q) and `r_factor` (R) have shape (factor, model, row, column).
    """

    q: Array
    column_order: Array
    is_used: Array
    basis: Array
    r_factor: Array

    @property
    def r_inverse(self) -> Array:
        """The inverse of `r_factor`, with zeros in the padding columns."""
        return np.asarray(np.linalg.inv(self.r_factor) * self.is_used[:, None, :])

    def project_columns(self, columns: Array) -> tuple[Array, Array]:
        """Return the coordinates of each factor's `columns` in each model's `basis`, and the residuals."""
        coordinates = self.basis.swapaxes(-1, -2) @ columns[:, None]
        return coordinates, columns[:, None] - self.basis @ coordinates

    def scatter_rows(self, rows: Array, width: int) -> Array:
        """Move `rows` from `column_order` to their original indices, in a zero array of `width` rows."""
        scattered = np.zeros((*rows.shape[:-2], width, rows.shape[-1]))
        scattered[..., np.arange(len(self.q))[:, None], self.column_order, :] = rows
        return scattered


def fit_models(factors: Array, mask: Array, min_pivot: Array | float) -> BatchQR:
    """Factorise the columns of `factors` that `mask` selects, setting pivots up to `min_pivot` to 1."""
    q = mask.sum(axis=1)
    order = np.argsort(~mask, axis=1, kind="stable")[:, : q.max(initial=0)]
    is_used = np.arange(order.shape[1]) < q[:, None]
    basis, r_factor = np.linalg.qr((factors.swapaxes(1, 2)[:, order] * is_used[..., None]).swapaxes(-1, -2))
    pivots = np.einsum("...ii->...i", r_factor)
    is_small = np.abs(pivots) <= np.broadcast_to(min_pivot, mask.shape[1])[order]
    pivots[is_small] = 1
    return BatchQR(q, order, is_used, basis * is_used[:, None, :], r_factor)


def batch_by_size(mask: Array) -> Iterator[Array]:
    """Yield row indices of `mask` in batches of similar column count, to limit memory and padding."""
    q = mask.sum(axis=1)
    order = np.argsort(q, kind="stable")
    batch_size = max(2**17 // ((mask.shape[1] + 1) * (int(q.max(initial=0)) + 1)), 1)
    for indices in np.split(order, np.flatnonzero(np.diff(q[order]) > _MAX_SIZE_GAP) + 1):
        yield from (indices[start : start + batch_size] for start in range(0, len(indices), batch_size))


def iter_fit_batches(evidence: MarginalLikelihood, mask: Array) -> Iterator[tuple[Array, BatchQR]]:
    """Yield each batch's row indices in `mask`, with its QR factorisations."""
    for rows in batch_by_size(mask):
        yield rows, fit_models(evidence.r_factors, mask[rows], evidence.min_pivot)


@dataclass(frozen=True)
class ModelStatistics:
    """The sufficient statistics for the marginal likelihoods of a set of models.

    `q` counts each model's columns, and `rss` has shape (factor, model). `offset` is the log determinant
    ratio, or −∞ for an unidentified model.
    """

    q: Array
    rss: Array
    offset: Array

    @classmethod
    def from_mask(cls, evidence: MarginalLikelihood, mask: Array) -> ModelStatistics:
        """Compute the statistics from the R factor of each model's columns followed by the response."""
        q, factors = mask.sum(axis=1), evidence.r_factors
        rss = np.empty((len(factors), len(mask)))
        offset = np.zeros(len(mask))
        for rows in batch_by_size(mask):
            sort_keys = np.column_stack([np.where(mask[rows], 0, 2), np.ones(len(rows))])
            order = np.argsort(sort_keys, axis=1, kind="stable")[:, : q[rows].max() + 1]
            packed = np.linalg.qr(factors.swapaxes(1, 2)[:, order].swapaxes(-1, -2), mode="raw")[0]
            pivots = np.abs(packed.diagonal(axis1=-2, axis2=-1))
            rss[:, rows] = pivots[:, np.arange(len(rows)), q[rows]] ** 2
            is_column = np.arange(order.shape[1]) < q[rows, None]
            is_small = ((pivots <= evidence.min_pivot) & is_column).any(axis=(0, 2))
            if len(factors) == 2:
                log_determinants = np.log(np.where(is_column & ~is_small[:, None], pivots, 1)).sum(axis=2)
                offset[rows] = log_determinants[1] - log_determinants[0]
            offset[rows[is_small]] = -np.inf
        return cls(q, rss, np.where(q <= evidence.max_columns, offset, -np.inf))

    def compute_scores(self, evidence: MarginalLikelihood) -> Array:
        """Return each model's log marginal likelihood under `evidence`, up to a shared constant."""
        scores = np.asarray(evidence.compute_score(self.rss, self.q) + self.offset)
        evidence.validate_nonzero_rss(self.rss, self.q, scores)
        return scores


def compute_log_evidence(evidence: MarginalLikelihood, mask: Array) -> Array:
    """Return each model's log p(y) minus `evidence.log_constant`, or −∞ if it is unidentified."""
    return ModelStatistics.from_mask(evidence, mask).compute_scores(evidence)


def compute_log_weights(evidence: MarginalLikelihood, space: ModelSpace, models: Array) -> Array:
    """Return each model's log(prior weight × marginal likelihood), or −∞ if it violates heredity."""
    log_weights = (
        compute_log_evidence(evidence, space.build_column_mask(models))
        + space.log_prior[space.count_free_terms(models)]
    )
    if not space.parents.any():
        return log_weights
    is_allowed = (space.add_required_terms(models) == models).all(axis=1)
    return np.where(is_allowed, log_weights, -np.inf)
