"""The form in which every engine takes a prior: a mixture of encoded priors, often with one component."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_core.array_utils import PerFrame, compute_square_r_factor
from bayes_core.data.model_frame import Predictors
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.engines.least_squares import solve_least_squares
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list

ROBUST_NAME = "robust part"
# The key of a prior that stands alone, outside any pool.
UNPOOLED_NAME = ""
# With g = 1 alone, a guess in the wrong units would inflate σ² and ruin the intervals.
_ROBUST_G = (1, 1e2, 1e4, 1e6)


@dataclass(frozen=True)
class MixturePrior:
    """A mixture of `components` with these `weights`, either of which may vary by frame.

    `component_names` say which of the pool's `member_names` each belongs to. The robust part is one member
    with several components. A prior that stands alone has no `member_names`, and need not be proper.
    """

    member_names: Sequence[str]
    component_names: Sequence[str]
    weights: Sequence[PerFrame]
    components: Sequence[EncodedPrior]

    @classmethod
    def from_members(
        cls,
        data: Predictors,
        members: Mapping[str, EncodedPrior],
        weights: Sequence[PerFrame],
        robust_weight: PerFrame,
    ) -> MixturePrior:
        """Mix `members` and a robust part, omitting components of zero weight.

        Raise InputError if a pool's member is improper.
        """
        if UNPOOLED_NAME in members:
            return cls((), [UNPOOLED_NAME], [1.0], [members[UNPOOLED_NAME]])
        for name, prior in members.items():
            _validate_member(name, prior)
        normalized_weights = [weight / sum(weights) for weight in weights]
        member_names = list(members)
        components = [
            (name, weight * (1 - robust_weight), members[name])
            for name, weight in zip(members, normalized_weights, strict=True)
        ]
        if np.any(robust_weight):
            member_names.append(ROBUST_NAME)
            components += [
                (ROBUST_NAME, robust_weight / len(_ROBUST_G), prior)
                for prior in _build_robust_components(data, list(members.values()), normalized_weights)
            ]
        weighted = [(name, weight, prior) for name, weight, prior in components if np.any(weight)]
        return cls(member_names, *zip(*weighted, strict=True))

    def export_components(self, data: Predictors) -> list[dict[str, Any]]:
        """Return each component as G·β ~ N(g, σ²I) in the design's own units, for exported code.

        Each dict has the keys `log_weight`, `a`, `b`, `G` and `g`. In a pool, `log_weight` includes log|G|
        up to a shared constant, because the normal density of g omits it.
        """
        rows, offset = data.qr.standardize_contrasts(np.eye(len(data.design.names)))
        components = []
        for weight, prior in zip(self.weights, self.components, strict=True):
            precision_factor = np.linalg.solve(rows.T, prior.reduced_rows[:, :-1].T).T
            log_determinant = np.linalg.slogdet(prior.reduced_rows[:, :-1])[1] if self.member_names else 0.0
            components.append(
                {
                    "log_weight": float(np.log(weight) + log_determinant),
                    "a": float(prior.a),
                    "b": float(prior.b),
                    "G": precision_factor.tolist(),
                    "g": (prior.reduced_rows[:, -1] + precision_factor @ offset).tolist(),
                }
            )
        return components

    def sum_weights_by_member(self, weights: Sequence[PerFrame]) -> dict[str, PerFrame]:
        """Return the components' `weights` summed by member name."""
        pairs = list(zip(self.component_names, weights, strict=True))
        return {
            name: sum((weight for component_name, weight in pairs if component_name == name), 0.0)
            for name in self.member_names
        }


def _validate_member(name: str, prior: EncodedPrior) -> None:
    if not prior.is_proper:
        requirement = "guesses that fix every coefficient" if prior.null_space.size else "a and b above zero"
        raise InputError(f"A pool needs proper priors, and {format_quoted_list([name])} lacks {requirement}.")


def _build_robust_components(
    data: Predictors, members: Sequence[EncodedPrior], weights: Sequence[PerFrame]
) -> list[EncodedPrior]:
    """Return a component with precision X'X/(n·g) for each g, at the pool's mean of β and of b/a."""
    pairs = list(zip(weights, members, strict=True))
    mean = sum(
        weight * solve_least_squares(prior.reduced_rows, prior.null_space)[0] for weight, prior in pairs
    )
    variance = sum(weight * prior.b / prior.a for weight, prior in pairs)
    precision_factor = data.qr.r_factor[:-1, :-1] / data.n**0.5
    if data.qr.null_space.size:
        member_factors = (
            np.sqrt(weight)[..., None] * prior.reduced_rows[..., :-1] for weight, prior in pairs
        )
        precision_factor = compute_square_r_factor(
            np.concatenate(np.broadcast_arrays(precision_factor, *member_factors), axis=-2)
        )
    return [
        EncodedPrior.from_normal(np.asarray(mean), precision_factor / g**0.5, 0.5, variance / 2)
        for g in _ROBUST_G
    ]
