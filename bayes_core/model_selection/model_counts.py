"""Counts of the allowed models by size and by term, computed without enumerating them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from bayes_core.array_utils import Array
from bayes_core.model_selection.model_space import ModelSpace

_MAX_CONFIGURATIONS = 2**17


@dataclass(frozen=True)
class ModelCounts:
    """The model prior, restricted to the allowed models.

    `log_total` is the log of their total prior weight. `size_probabilities` is indexed by the number of free
    terms, and `inclusion` by term. `is_exact` is False if the counts were estimated by sampling.
    """

    model_count: float
    log_total: float
    size_probabilities: Array
    inclusion: Array
    is_exact: bool


def count_models(space: ModelSpace) -> ModelCounts:
    """Count the models that `space` allows, and compute the prior probabilities of sizes and terms."""
    weight = np.exp(space.log_prior)
    if space.listed_models is not None:
        size = space.count_free_terms(space.listed_models)
        counts: Array = np.bincount(size, minlength=len(weight))
        is_exact = True
        weight = np.exp(np.minimum(space.log_prior - space.log_prior[size].max(), 0))
        log_shift = space.log_prior[size].max()
        inclusion = weight[size] @ space.listed_models
    else:
        # Heredity groups do not constrain each other, so their counts by size combine by convolution.
        groups = _find_heredity_groups(space)
        group_counts = [_count_group_models(space.parents[np.ix_(group, group)]) for group in groups]
        counts = reduce(np.convolve, [by_size for by_size, _, _ in group_counts], np.ones(1))
        log_shift = 0.0
        inclusion = np.zeros(len(space.names))
        is_exact = all(is_group_exact for _, _, is_group_exact in group_counts)
        for i, group in enumerate(groups):
            other_groups = [by_size for j, (by_size, _, _) in enumerate(group_counts) if j != i]
            other_counts = reduce(np.convolve, other_groups, np.ones(1))
            _, by_term, _ = group_counts[i]
            inclusion[group] = by_term @ np.correlate(weight, other_counts)
    total = float(counts @ weight)
    inclusion = np.where(space.is_forced, 1.0, np.minimum(inclusion / total, 1))
    return ModelCounts(
        round(counts.sum(), 0), np.log(total) + log_shift, counts * weight / total, inclusion, is_exact
    )


def _find_heredity_groups(space: ModelSpace) -> list[Array]:
    """Partition the free terms into groups linked by heredity, parents first, and one of unlinked terms."""
    label = np.where(space.parents.any(axis=0) | space.parents.any(axis=1), np.arange(len(space.names)), -1)
    for term in np.flatnonzero(space.parents.any(axis=1)):
        label[np.isin(label, label[space.parents[term]])] = label[term]
    return [
        space.free_terms[label[space.free_terms] == group] for group in np.unique(label[space.free_terms])
    ]


def _count_group_models(parents: Array) -> tuple[Array, Array, bool]:
    """Return a group's model counts by size and by (included term, size), and whether they are exact.

    Only terms with children are enumerated. Given those, each other term is either optional or disallowed, so
    binomial coefficients count the rest.
    """
    term_count = len(parents)
    is_leaf = ~parents.any(axis=0)
    configurations = np.zeros((1, term_count), dtype=bool)
    weight = np.ones(1)
    is_exact = True
    for term in np.flatnonzero(~is_leaf):
        is_allowed = configurations[:, parents[term]].all(axis=1)
        extended = configurations[is_allowed]
        extended[:, term] = True
        configurations = np.vstack([configurations, extended])
        weight = np.append(weight, weight[is_allowed])
        if len(configurations) > _MAX_CONFIGURATIONS:
            configurations, weight = _subsample_by_size(configurations, weight)
            is_exact = False
    is_optional = is_leaf & ((~configurations).astype(np.float32) @ parents.T.astype(np.float32) == 0)
    keys, key_indices = np.unique(
        configurations.sum(axis=1) * (term_count + 1) + is_optional.sum(axis=1), return_inverse=True
    )
    by_size = np.zeros(term_count + 1)
    by_term = np.zeros((term_count, term_count + 1))
    sizes = np.arange(term_count + 1)
    for i, (included_count, optional_count) in enumerate(zip(*np.divmod(keys, term_count + 1), strict=True)):
        rows = key_indices == i
        combinations = _count_combinations(optional_count, sizes - included_count)
        by_size += weight[rows].sum() * combinations
        by_term += np.outer(weight[rows] @ configurations[rows], combinations)
        by_term += np.outer(
            weight[rows] @ is_optional[rows],
            _count_combinations(optional_count - 1, sizes - included_count - 1),
        )
    return by_size, by_term, is_exact


def _count_combinations(n: int, k: Array) -> Array:
    combinations: Array = special.binom(max(n, 0), np.maximum(k, 0))
    return np.where((k >= 0) & (k <= n), combinations, 0)


def _subsample_by_size(configurations: Array, weight: Array) -> tuple[Array, Array]:
    """Return a sample stratified by size, which preserves the total `weight` of every size."""
    rng, size = np.random.default_rng(0), configurations.sum(axis=1)
    quota = _MAX_CONFIGURATIONS // 2 // (size.max() + 1)
    rows, weights = [], []
    for stratum in (np.flatnonzero(size == value) for value in np.unique(size)):
        total = weight[stratum].sum()
        if len(stratum) <= quota:
            rows.append(stratum)
            weights.append(weight[stratum])
        else:
            rows.append(rng.choice(stratum, quota, p=weight[stratum] / total))
            weights.append(np.full(quota, total / quota))
    return configurations[np.concatenate(rows)], np.concatenate(weights)
