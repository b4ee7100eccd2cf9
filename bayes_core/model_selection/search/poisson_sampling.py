"""Poisson sampling of models during enumeration, with probability proportional to weight."""

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.enumeration_tree import LeafBatch
from bayes_core.model_selection.search.search_result import ModelSample


class PoissonSampler:
    """A streaming sampler that selects each model with probability min(1, weight/threshold).

    A model's priority is weight/U, for a uniform U, and it is selected if that exceeds the threshold.
    Priorities are stored, so the threshold may rise during the traversal. The seed is fixed.
    """

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.log_uniforms = np.empty(0)
        self.candidates: list[tuple[Array, Array, Array]] = []

    def add_leaves(self, leaves: LeafBatch, log_threshold: float) -> None:
        """Store the models of `leaves` whose log priority exceeds `log_threshold`."""
        count = len(leaves.log_weight)
        if len(self.log_uniforms) < 2 * count:
            self.log_uniforms = -self.rng.standard_exponential(2 * count)
        # Reusing one buffer at a random offset is cheaper than drawing a uniform for every model.
        start = self.rng.integers(count)
        log_priority = leaves.log_weight - self.log_uniforms[start : start + count]
        selected_indices = np.flatnonzero(log_priority > log_threshold)
        self.candidates.append(
            (
                leaves.codes[selected_indices],
                leaves.log_weight[selected_indices],
                log_priority[selected_indices],
            )
        )

    def build_sample(self, space: ModelSpace, log_threshold: float) -> ModelSample:
        """Return the sample at the final `log_threshold`, with normalised Horvitz–Thompson weights.

        Before normalisation, a selected model's weight is the larger of its exact weight and the threshold.
        """
        codes, log_weights, log_priority = map(np.concatenate, zip(*self.candidates, strict=True))
        is_selected = log_priority > log_threshold
        relative_weights = np.exp(log_weights[is_selected] - log_threshold)
        weights = np.maximum(relative_weights, 1) / np.maximum(relative_weights, 1).sum()
        return ModelSample(
            space.decode_models(codes[is_selected]), weights, weights**2 * np.maximum(1 - relative_weights, 0)
        )
