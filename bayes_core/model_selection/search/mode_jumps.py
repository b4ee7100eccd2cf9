"""Metropolis–Hastings jumps between modes that single flips rarely connect."""

import math

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.mode_search import Modes
from bayes_core.model_selection.search.saturated_models import SaturatedModels
from bayes_core.model_selection.search.sweep_operator import SweepOperator

_FLIPS_PER_JUMP = 48
_SATURATED_JUMP_RATE = 0.7
_MAX_SMALL_MODELS = 512
# A mass is negligible if the log of its ratio to the best mode's mass is below this value.
_MIN_LOG_MASS_RATIO = -11
# This is the assumed log ratio of the mass of all large models to that of the largest size alone.
_LARGE_MODEL_LOG_MARGIN = 4


class ModeJump:
    """A proposal that flips the terms in which a model's nearest mode differs from another mode."""

    min_steps = 0

    def __init__(self, modes: Modes) -> None:
        self.modes = modes.models
        # The masses are approximate, so they are tempered by a square root.
        self.proposal_weights = np.exp(
            np.maximum(modes.log_masses - modes.log_masses.max(), _MIN_LOG_MASS_RATIO) / 2
        )

    def compute_rates(self, sizes: Array, event_rate: float) -> Array:
        """Return each chain's rate of attempts, a fixed fraction of `event_rate` at all `sizes`."""
        return np.full(len(sizes), event_rate / _FLIPS_PER_JUMP)

    def propose(self, models: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return proposed models and their log Hastings ratios, log q(old | new) − log q(new | old)."""
        source = self._find_nearest_modes(models)
        is_source = np.arange(len(self.modes)) == source[:, None]
        cumulative_weights = np.where(is_source, 0, self.proposal_weights).cumsum(axis=1)
        thresholds = rng.random((len(models), 1)) * cumulative_weights[:, -1:]
        target = (cumulative_weights > thresholds).argmax(axis=1)
        proposed = models ^ self.modes[source] ^ self.modes[target]
        log_balance = np.log(self.proposal_weights * (self.proposal_weights.sum() - self.proposal_weights))
        is_reversible = self._find_nearest_modes(proposed) == target
        return proposed, np.where(is_reversible, log_balance[source] - log_balance[target], -np.inf)

    def _find_nearest_modes(self, models: Array) -> Array:
        return np.asarray((models[:, None] ^ self.modes).sum(axis=2).argmin(axis=1))


class SaturatedJump:
    """A proposal that exchanges a probable small model for a random saturated one, or the reverse.

    `min_steps` is the number of steps that each chain must run before the sampler may stop.
    """

    def __init__(self, evidence: MarginalLikelihood, saturated: SaturatedModels, modes: Modes) -> None:
        self.saturated, space = saturated, saturated.space
        centers = np.vstack(
            [space.is_forced, modes.models[space.count_free_terms(modes.models) < saturated.size / 2]]
        )
        flips = np.eye(len(space.names), dtype=bool)[space.free_terms]
        neighbors = np.unique(np.vstack([centers, *(center ^ flips for center in centers)]), axis=0)
        log_weights = direct_fits.compute_log_weights(evidence, space, neighbors)
        top_indices = np.argsort(-log_weights)[: min(_MAX_SMALL_MODELS, np.isfinite(log_weights).sum())]
        log_mass = np.logaddexp.reduce(log_weights[top_indices])
        self.small_models = neighbors[top_indices]
        self.log_probabilities = log_weights[top_indices] - log_mass
        self.log_probability_by_model = dict(
            zip(map(bytes, self.small_models), self.log_probabilities.tolist(), strict=True)
        )
        # The side with more mass attempts fewer jumps, since most would be rejected.
        self.log_mass_ratio = float(
            np.clip(saturated.log_mass - log_mass, _MIN_LOG_MASS_RATIO, -_MIN_LOG_MASS_RATIO)
        )
        self.rate_by_size = np.zeros(len(space.free_terms) + 1)
        self.rate_by_size[space.count_free_terms(self.small_models)] = math.exp(min(self.log_mass_ratio, 0))
        self.rate_by_size[saturated.size] = math.exp(min(-self.log_mass_ratio, 0))
        # Chains need about size² steps to mix over the large models, unless their mass is under 1%.
        has_significant_mass = (
            saturated.is_saturated and self.log_mass_ratio + _LARGE_MODEL_LOG_MARGIN > math.log(0.01)
        )
        self.min_steps = saturated.size**2 if has_significant_mass else 0

    def compute_rates(self, sizes: Array, event_rate: float) -> Array:
        """Return each chain's rate of attempts, which depends only on its entry of `sizes`."""
        return np.asarray(self.rate_by_size[sizes] * _SATURATED_JUMP_RATE)

    def propose(self, models: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return proposed models and their log Hastings ratios, which include the ratio of attempt rates."""
        is_large = (self.saturated.space.count_free_terms(models) == self.saturated.size)[:, None]
        sampled_models = self.small_models[
            rng.choice(len(self.small_models), len(models), p=np.exp(self.log_probabilities))
        ]
        small = np.where(is_large, sampled_models, models)
        large = np.where(is_large, models, self.saturated.sample_models(len(models), rng))
        log_probabilities = np.array(
            [self.log_probability_by_model.get(bytes(model), -np.inf) for model in small]
        )
        log_ratio = log_probabilities + self.saturated.log_count - self.log_mass_ratio
        return np.where(is_large, small, large), np.where(is_large[:, 0], -log_ratio, log_ratio)


JumpProposal = ModeJump | SaturatedJump


def build_jump_proposals(
    evidence: MarginalLikelihood, space: ModelSpace, modes: Modes, rng: np.random.Generator
) -> list[JumpProposal]:
    """Return the jump proposals that this posterior needs, which are often none."""
    jumps: list[JumpProposal] = [ModeJump(modes)] if len(modes.models) > 1 else []
    saturated = SaturatedModels(evidence, space, rng)
    if saturated.size > 2 and saturated.log_mass > modes.log_masses[0] + _MIN_LOG_MASS_RATIO:
        jumps.append(SaturatedJump(evidence, saturated, modes))
    return jumps


def attempt_jump(
    sweeper: SweepOperator, chain_indices: Array, jump: JumpProposal, rng: np.random.Generator
) -> None:
    """Apply one Metropolis–Hastings step with the proposal `jump` to the chains `chain_indices`."""
    proposed, log_ratio = jump.propose(sweeper.models[chain_indices], rng)
    is_valid = np.isfinite(log_ratio)
    chain_indices = chain_indices[is_valid]
    proposed = proposed[is_valid]
    log_ratio = log_ratio[is_valid]
    if len(chain_indices):
        models = np.vstack([proposed, sweeper.models[chain_indices]])
        proposed_weight, current_weight = direct_fits.compute_log_weights(
            sweeper.evidence, sweeper.space, models
        ).reshape(2, -1)
        is_accepted = proposed_weight + log_ratio > current_weight - rng.exponential(size=len(chain_indices))
        if is_accepted.any():
            sweeper.set_models(chain_indices[is_accepted], proposed[is_accepted])
