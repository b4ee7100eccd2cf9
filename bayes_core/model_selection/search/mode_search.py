"""Greedy search for the local modes of the posterior over models, which runs before sampling."""

from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.near_collinearity import find_collinear_blocks
from bayes_core.model_selection.search.sweep_operator import SweepOperator
from bayes_core.tolerances import RELATIVE_TOLERANCE

_MAX_MODES = 32
_MAX_STARTS = 128
_MAX_PASSES = 4


@dataclass(frozen=True)
class Modes:
    """The models that no single flip improves, in descending order of mass.

    Modes of low mass are kept because they can trap a chain. `log_masses` approximates the total weight
    around each mode by treating the flips of its terms as independent.
    """

    models: Array
    log_masses: Array

    def merge(self, other: Modes) -> Modes:
        """Return the distinct modes of both sets, up to the `_MAX_MODES` with the most mass."""
        models, first_indices = np.unique(np.vstack([self.models, other.models]), axis=0, return_index=True)
        log_masses = np.append(self.log_masses, other.log_masses)[first_indices]
        order = np.argsort(-log_masses, kind="stable")[:_MAX_MODES]
        return Modes(models[order], log_masses[order])


def find_modes(evidence: MarginalLikelihood, space: ModelSpace) -> Modes:
    """Find modes by hill climbing from the maxima of the stepwise paths, and from collinear blocks."""
    path = compute_stepwise_paths(evidence, space)
    log_weights = np.pad(direct_fits.compute_log_weights(evidence, space, path), 1, constant_values=-np.inf)
    local_maxima = path[(log_weights[1:-1] >= log_weights[:-2]) & (log_weights[1:-1] >= log_weights[2:])]
    collinear_blocks = find_collinear_blocks(evidence, space)
    modes = run_hill_climbing(evidence, space, np.vstack([space.is_forced, local_maxima, collinear_blocks]))
    if not len(collinear_blocks):
        return modes
    # A block may improve the fit only together with the other relevant terms, or with another block.
    for _ in range(_MAX_PASSES):
        best_model = modes.models[0]
        modes = modes.merge(
            run_hill_climbing(evidence, space, np.vstack([best_model, best_model | collinear_blocks]))
        )
        if (modes.models[0] == best_model).all():
            break
    return modes


def compute_stepwise_paths(evidence: MarginalLikelihood, space: ModelSpace) -> Array:
    """Return the models along forward selection, followed by those along backward elimination.

    Backward elimination is omitted if the full model is unidentified.
    """
    full_model = np.ones(len(space.names), dtype=bool)
    initial_models = _filter_identified(evidence, space, np.array([space.is_forced, full_model]))
    sweeper = SweepOperator(evidence, space, initial_models)
    is_forward = np.array([True, False])[: len(initial_models), None]
    steps = [sweeper.models.copy()]
    step_count = len(space.free_terms)
    if len(initial_models) != 2:
        # The full model is unidentified, and large models then fit only by chance, so the search stops early.
        step_count = min(step_count, evidence.max_columns // 2)
    for _ in range(step_count):
        log_odds = np.where(sweeper.is_included == is_forward, -np.inf, sweeper.compute_log_odds())
        can_flip = log_odds.max(axis=1) > -np.inf
        sweeper.flip_terms(np.where(can_flip, log_odds.argmax(axis=1), len(space.free_terms)))
        steps.append(sweeper.models.copy())
    return np.array(steps).swapaxes(0, 1).reshape(-1, len(space.names))


def run_hill_climbing(evidence: MarginalLikelihood, space: ModelSpace, initial_models: Array) -> Modes:
    """Return the modes reached by steepest ascent from `initial_models`.

    At least one initial model must be identified.
    """
    initial_models = np.unique(initial_models, axis=0)
    log_weights = direct_fits.compute_log_weights(evidence, space, initial_models)
    top_indices = np.argsort(-log_weights, kind="stable")[: min(_MAX_STARTS, np.isfinite(log_weights).sum())]
    sweeper = SweepOperator(evidence, space, initial_models[top_indices])
    for _ in range(2 * len(space.free_terms)):
        log_odds = sweeper.compute_log_odds()
        if log_odds.max() <= RELATIVE_TOLERANCE:
            break
        can_improve = log_odds.max(axis=1) > RELATIVE_TOLERANCE
        sweeper.flip_terms(np.where(can_improve, log_odds.argmax(axis=1), len(space.free_terms)))
    mode_log_weights = direct_fits.compute_log_weights(evidence, space, sweeper.models)
    modes = Modes(sweeper.models, mode_log_weights + np.logaddexp(0, log_odds).sum(axis=1))
    # Merging removes duplicates and sorts by mass.
    return modes.merge(modes)


def _filter_identified(evidence: MarginalLikelihood, space: ModelSpace, models: Array) -> Array:
    return np.asarray(models[np.isfinite(direct_fits.compute_log_weights(evidence, space, models))])
