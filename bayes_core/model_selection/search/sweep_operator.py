"""The sweep operator, which scores every one-term change to many models at once.

Sweeping the cross-product matrix of [Z, y] on a model's columns gives its coefficients, and the change in the
residual sum of squares from adding or dropping any other term. Sweeping one column in or out is a rank-one
update. Updates are deferred: a row is reconstructed on demand, and only the response column and each term's
diagonal block are kept current. Cross-products lose precision near collinearity, so a chain is refitted by QR
when its bound on rounding error grows too large.
"""

import numpy as np

from bayes_core.array_utils import Array, select_by_mask
from bayes_core.model_selection.direct_fits import batch_by_size, fit_models
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.tolerances import MIN_PIVOT, NEGLIGIBLE_RESIDUAL, TINY

_PIVOT_TOLERANCE = 1e-8
_MIN_UPDATE_CAPACITY = 24
# A chain is refitted when its error bound, in units of machine epsilon, exceeds `_MAX_ERROR_BOUND`.
# Each sweep adds at least `_MIN_ERROR_INCREMENT` to the bound.
_MAX_ERROR_BOUND = 1e9
_MIN_ERROR_INCREMENT = 5e5


class _TermGroup:
    """The free terms that have the same number of columns (width), which are processed together.

    `terms` indexes `space.free_terms`, and `columns` has shape (width, term).
    """

    def __init__(self, terms: Array, columns: Array) -> None:
        self.columns = columns
        self.terms = _as_slice(terms)
        self._all_columns = _as_slice(columns.ravel())

    def select_columns(self, values: Array) -> Array:
        """Return the group's entries of `values`, with the last axis replaced by (width, term)."""
        return values[..., self._all_columns].reshape(*values.shape[:-1], *self.columns.shape)


def _as_slice(indices: Array) -> Array | slice:
    """Return consecutive `indices` as a slice, which indexes without copying, and others unchanged."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices


class SweepOperator:
    """The swept cross-product matrices of several chains, each at one row of `models`.

    `models` is modified in place. The matrices have leading axes (factor, chain), and predictor columns are
    scaled to unit norm. The current matrix is

        base_matrix − Σ gain·v·v′

    over the first `update_count` entries of `update_gains` and `update_vectors`. `response` is its last
    column, and `blocks` holds its diagonal blocks for each of `groups`. The stored diagonal entry of an
    included column is the swept value plus 2, so that one formula sweeps a column both in and out.
    """

    def __init__(self, evidence: MarginalLikelihood, space: ModelSpace, models: Array) -> None:
        self.evidence, self.space, self.models = evidence, space, models
        self.norms = np.linalg.norm(evidence.r_factors, axis=1)
        self.norms[self.norms == 0] = 1
        self.norms[:, -1] = 1
        self.r_factors = evidence.r_factors / self.norms[:, None, :]
        # With fewer observations than columns the factor has rank at most n + 1, so it is compressed.
        if len(self.r_factors) == 1 and evidence.n + 2 < space.column_count:
            basis = np.linalg.svd(self.r_factors / np.linalg.norm(self.r_factors, axis=1).clip(TINY))[0]
            self.r_factors = basis[..., : evidence.n + 1].swapaxes(1, 2) @ self.r_factors
        self.min_pivot = evidence.min_pivot / self.norms[0, :-1]
        self.column_mask = space.build_column_mask(models)
        shape = (len(self.r_factors), len(models))
        size = space.column_count + 1
        self.chain_indices = np.arange(len(models))

        parents = space.parents[np.ix_(space.free_terms, space.free_terms)]
        self.parents = parents.astype(np.float32) if parents.any() else None
        self.log_prior_differences = np.diff(space.log_prior, prepend=0, append=0)
        self.widths = np.append(space.widths[space.free_terms], 0)
        self.first_columns = np.array([*(space.columns[term][0] for term in space.free_terms), 0])
        self.groups: list[_TermGroup] = []
        for width in np.unique(self.widths[:-1]):
            terms = np.flatnonzero(self.widths == width)
            self.groups.append(_TermGroup(terms, self.first_columns[terms] + np.arange(width)[:, None]))
        self.free_terms = _as_slice(space.free_terms)
        self.base_matrix = np.empty((*shape, size, size))
        self.response = np.empty((*shape, size))
        self.blocks = [np.empty((*shape, len(group.columns), *group.columns.shape)) for group in self.groups]
        update_capacity = max(_MIN_UPDATE_CAPACITY, size // 4) + self.widths.max()
        self.update_vectors = np.zeros((*shape, update_capacity, size))
        self.update_gains = np.zeros(self.update_vectors.shape[:3])
        self.update_count = 0
        self.error_bound = np.zeros(len(models))
        self._refit_chains(self.chain_indices)

    def set_models(self, chain_indices: Array, models: Array) -> None:
        """Move the chains `chain_indices` to `models`, and refit them."""
        self.models[chain_indices] = models
        self.column_mask[chain_indices] = self.space.build_column_mask(models)
        self._refit_chains(chain_indices)

    def _refit_chains(self, chain_indices: Array) -> None:
        self.error_bound[chain_indices] = 0
        for batch in batch_by_size(self.column_mask[chain_indices]):
            self._refit_batch(chain_indices[batch])

    def _refit_batch(self, chain_indices: Array) -> None:
        """Recompute the swept matrices of `chain_indices` by QR, and discard their deferred updates."""
        fits = fit_models(self.r_factors, self.column_mask[chain_indices], self.min_pivot)
        is_included = np.pad(self.column_mask[chain_indices], ((0, 0), (0, 1)))
        coordinates, residuals = fits.project_columns(self.r_factors)
        residuals *= ~is_included[:, None, :]
        covariance_factor = fits.scatter_rows(fits.r_inverse, is_included.shape[1])
        coefficients = covariance_factor @ (
            coordinates * ~is_included[:, None, :] - covariance_factor.swapaxes(-1, -2) / 2
        )
        swept = residuals.swapaxes(-1, -2) @ residuals + coefficients + coefficients.swapaxes(-1, -2)
        np.einsum("...ii->...i", swept)[...] += 2 * is_included
        self.base_matrix[:, chain_indices] = swept
        self.response[:, chain_indices] = swept[..., -1]
        self.update_gains[:, chain_indices] = 0
        for block, group in zip(self.blocks, self.groups, strict=True):
            block[:, chain_indices] = swept[..., group.columns[:, None], group.columns]

    def flip_terms(self, term_indices: Array) -> None:
        """Add or drop free term `term_indices[c]` in each chain c.

        An index equal to the number of free terms leaves that chain unchanged.
        """
        widths = self.widths[term_indices]
        active_chains = np.flatnonzero(widths)
        self.models[active_chains, self.space.free_terms[term_indices[active_chains]]] ^= True
        chain_indices = self.chain_indices
        for i in range(widths.max()):
            is_active = widths > i
            column = np.where(is_active, self.first_columns[term_indices] + i, 0)
            is_included = self.column_mask[chain_indices, column]
            t = self.update_count
            update_weights = (
                self.update_vectors[:, chain_indices, :t, column].swapaxes(0, 1) * self.update_gains[:, :, :t]
            )
            vector = (
                self.base_matrix[:, chain_indices, column]
                - (update_weights[:, :, None] @ self.update_vectors[:, :, :t])[:, :, 0]
            )
            pivot = vector[:, chain_indices, column] - 2 * is_included
            vector[:, chain_indices, column] -= 1
            # A chain with an ill-conditioned pivot is refitted below, so its update is skipped.
            magnitude = np.abs(pivot)
            is_stable = ((magnitude > _PIVOT_TOLERANCE) & (magnitude < 1 / _PIVOT_TOLERANCE)).all(axis=0)
            self.error_bound[is_active & ~is_stable] = np.inf
            should_update = is_active & (self.error_bound < np.inf)
            gain = np.divide(1, pivot, out=np.zeros_like(pivot), where=should_update)
            self.update_vectors[:, :, t] = vector
            self.update_gains[:, :, t] = gain
            self.update_count = t + 1
            self.column_mask[chain_indices, column] ^= is_active
            scaled = vector * gain[..., None]
            self.error_bound += _MIN_ERROR_INCREMENT + np.abs(
                np.einsum("fcj,fcj->c", scaled[..., :-1], vector[..., :-1])
            )
            self.response -= scaled * vector[..., -1:]
            for block, group in zip(self.blocks, self.groups, strict=True):
                block -= (
                    group.select_columns(scaled)[:, :, :, None] * group.select_columns(vector)[:, :, None]
                )
        if self.update_count + self.widths.max() > self.update_gains.shape[2]:
            vectors = self.update_vectors[:, :, : self.update_count]
            gains = self.update_gains[:, :, : self.update_count, None]
            self.base_matrix -= (vectors * gains).swapaxes(-1, -2) @ vectors
            self.update_count = 0
        if (needs_refit := self.error_bound > _MAX_ERROR_BOUND).any():
            self._refit_chains(np.flatnonzero(needs_refit))

    @property
    def is_included(self) -> Array:
        """The inclusion indicators, as a new array of shape (chain, free term)."""
        return self.models[:, self.free_terms].copy()

    def compute_log_odds(self) -> Array:
        """Return the log posterior odds of each flipped model to the current one, by (chain, free term).

        A flip that violates heredity or gives an unidentified model has −∞. Sets `can_flip` to mark the
        others.
        """
        is_included = self.is_included
        size = is_included.sum(axis=1)
        scores = self._compute_scores(is_included)
        log_odds = scores[:, :-1] - scores[:, -1:]
        log_odds += select_by_mask(
            is_included, -self.log_prior_differences[size, None], self.log_prior_differences[size + 1, None]
        )
        if self.parents is not None:
            violation_counts = (
                is_included.astype(np.float32) @ self.parents
                + (~is_included).astype(np.float32) @ self.parents.T
            )
            log_odds[violation_counts > 0] = -np.inf
        self.can_flip = log_odds > -np.inf
        return np.asarray(log_odds)

    def _compute_scores(self, is_included: Array) -> Array:
        """Return log marginal likelihoods of shape (chain, free term + 1), up to a constant for each chain.

        Column j is for the model with free term j flipped, and the last column is for the current model.
        """
        rss_reduction, log_determinant_ratio, is_ill_conditioned = self._compute_flip_effects()
        if (needs_refit := is_ill_conditioned & (self.error_bound > 0)).any():
            self._refit_chains(np.flatnonzero(needs_refit))
            rss_reduction, log_determinant_ratio, _ = self._compute_flip_effects()
        # The current RSS is computed from residuals, because the swept value loses precision near R² = 1.
        coefficients = self.response[..., :-1] * self.column_mask
        residual = self.r_factors[:, None, :, -1] - coefficients @ self.r_factors[:, :, :-1].swapaxes(1, 2)
        rss = np.maximum(np.einsum("fcj,fcj->fc", residual, residual)[..., None] - rss_reduction, 0)
        q = self.column_mask.sum(axis=1)[:, None] + self.widths
        q[:, :-1] -= is_included * (2 * self.widths[:-1])
        score = self.evidence.compute_score(rss, q) + log_determinant_ratio
        self.evidence.validate_nonzero_rss(rss[..., -1], q[:, -1], score[:, -1])
        if self.evidence.is_singular:
            np.putmask(score, q > self.evidence.max_columns, -np.inf)
        return np.asarray(score)

    def _compute_flip_effects(self) -> tuple[Array, Array, Array]:
        """Return the effects of each flip, by eliminating within each term's diagonal block.

        These are the reduction in RSS (factor, chain, free term + 1), the change in the log determinant ratio
        (chain, free term + 1), and whether each chain has an ill-conditioned pivot.
        """
        rss_reduction = np.zeros((*self.response.shape[:2], len(self.widths)))
        log_determinant_ratio = np.zeros(rss_reduction.shape[1:])
        is_ill_conditioned = np.zeros(len(self.chain_indices), dtype=bool)
        available_columns = self.evidence.max_columns - self.column_mask.sum(axis=1)
        for stored_block, group in zip(self.blocks, self.groups, strict=True):
            columns = group.columns
            is_included = group.select_columns(self.column_mask)[:, 0]
            block = stored_block.copy()
            response = group.select_columns(self.response).copy()
            group_reduction = np.zeros_like(response[:, :, 0])
            group_log_ratio = np.zeros(is_included.shape)
            for i, column in enumerate(columns):
                pivot = block[:, :, i, i] - 2 * is_included
                magnitude = np.abs(pivot)
                can_add_term = available_columns >= len(columns)
                is_ill_conditioned |= (magnitude < _PIVOT_TOLERANCE).any(axis=(0, 2)) & can_add_term
                is_ill_conditioned |= (magnitude > 1 / _PIVOT_TOLERANCE).any(axis=(0, 2))
                threshold = np.maximum(
                    self.min_pivot[column] ** 2,
                    NEGLIGIBLE_RESIDUAL * stored_block[:, :, i, i] if i else MIN_PIVOT**2,
                )
                if (is_redundant := magnitude <= threshold).any():
                    pivot[is_redundant] = magnitude[is_redundant] = 1
                    group_log_ratio[is_redundant.any(axis=0)] = -np.inf
                if len(magnitude) == 2:
                    log_norm_ratio = np.log(self.norms[1, column] / self.norms[0, column])
                    scale_correction = np.where(is_included, -log_norm_ratio, log_norm_ratio)
                    group_log_ratio += np.log(magnitude[1] / magnitude[0]) / 2 + scale_correction
                slope = response[:, :, i] / pivot
                group_reduction += slope * response[:, :, i]
                if i + 1 < len(columns):
                    trailing = slice(i + 1, None)
                    row = block[:, :, i, trailing]
                    response[:, :, trailing] -= row * slope[:, :, None]
                    block[:, :, trailing, trailing] -= (
                        row[:, :, :, None] * (row / pivot[:, :, None])[:, :, None]
                    )
            rss_reduction[..., group.terms] = group_reduction
            log_determinant_ratio[:, group.terms] = group_log_ratio
        return rss_reduction, log_determinant_ratio, is_ill_conditioned
