"""The linear opinion pool, which combines several experts' priors into one mixture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from bayes_core import limits
from bayes_core.array_utils import is_number
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.engines.mixture_prior import ROBUST_NAME, UNPOOLED_NAME
from bayes_core.errors import InputError
from bayes_core.formatting import format_count, format_list, format_percent, format_quoted_list
from bayes_core.model_selection.conjugate_likelihood import ConjugateMarginalLikelihood
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.pooled_comparison import PooledSearchPlan
from bayes_core.model_selection.search_plan import SearchPlan
from bayes_core.priors.prior_base import SubjectivePrior, initialize_fields
from bayes_core.priors.pseudo_observations import PseudoObservations, build_sample_size_parameter
from bayes_core.rich_display import Block
from bayes_core.tunable_parameter import Setter, TunableParameter

# This names a pool's only member when it belongs to no named expert.
SINGLE_MEMBER_NAME = "your prior"


@dataclass(frozen=True, init=False, repr=False)
class Pool(SubjectivePrior):
    """A linear opinion pool, which is the mixture Σ wⱼ·priorⱼ of several experts' proper priors.

    Its posterior is the mixture of the members' posteriors, with each weight multiplied by that member's
    marginal likelihood and renormalised. Instances are immutable.

    Parameters
    ----------
    members : dict of str to PseudoObservations
        The priors, by expert name. Each must be proper, with `a` and `b` above zero.
    weights : sequence of float or dict of str to float, optional
        The members' non-negative weights, in order or by name. They are divided by their sum. The default
        is equal weights.
    robust : float, default 0.0
        The weight, from 0 to 1, of a robust component after Schmidli et al. (2014), which lets the data
        override a prior that conflicts with them. The members share the remaining weight. The component is
        centred on the pool's mean, and its effective sample size ranges from one row down to a millionth.

    Attributes
    ----------
    names : tuple of str
        The members' names.
    priors : tuple of PseudoObservations
        The members' priors, in the same order.
    weights : tuple of float
        The members' weights, which sum to 1.
    robust : float
        The weight of the robust component.

    Raises
    ------
    InputError
        If there are no members or too many, a name is empty or reserved, a member is not a
        `PseudoObservations` with `a` and `b` above zero, or `weights` or `robust` is invalid.
    """

    names: tuple[str, ...]
    priors: tuple[PseudoObservations, ...]
    weights: tuple[float, ...]
    robust: float
    # Exported code uses the unnormalised weights, because they are easier to read.
    _raw_weights: tuple[float, ...] = field(compare=False)

    def __init__(
        self,
        members: Mapping[str, PseudoObservations],
        weights: Sequence[float] | Mapping[str, float] | None = None,
        robust: float = 0.0,
    ) -> None:
        if not isinstance(members, Mapping) or not 0 < len(members) <= limits.MAX_EXPERTS:
            raise InputError(
                f"A pool takes a dict of 1 to {limits.MAX_EXPERTS} priors, by their experts' names."
            )
        for name, prior in members.items():
            if not isinstance(name, str) or name in (UNPOOLED_NAME, ROBUST_NAME):
                raise InputError(
                    f"An expert's name must be some text other than '{ROBUST_NAME}', and not {name!r}."
                )
            if not isinstance(prior, PseudoObservations):
                raise InputError(f"The prior of {format_quoted_list([name])} must be PseudoObservations.")
            if not prior.a:
                raise InputError(
                    f"A pool needs proper priors, and {format_quoted_list([name])} lacks a and b above zero."
                )
        if not (is_number(robust) and 0 <= robust <= 1):
            raise InputError(f"The robust part's weight must lie from 0 to 1, and not be {robust!r}.")
        raw_weights = _validate_weights(list(members), weights)
        initialize_fields(
            self,
            names=tuple(members),
            priors=tuple(members.values()),
            # Rounding leaves weights that already sum to one exactly as they are.
            weights=tuple(float(f"{weight / sum(raw_weights):.14g}") for weight in raw_weights),
            robust=float(robust),
            _raw_weights=raw_weights,
        )

    @property
    def members(self) -> dict[str, PseudoObservations]:
        """The pooled priors, by name."""
        return dict(zip(self.names, self.priors, strict=True))

    @property
    def is_informative(self) -> bool:
        return True

    @property
    def effective_sample_size(self) -> float:
        """The weighted mean of the members' effective sample sizes, in rows."""
        return sum(
            weight * prior.effective_sample_size
            for weight, prior in zip(self.weights, self.priors, strict=True)
        )

    def with_robust_weight(self, weight: float | None) -> Self:
        """Return a copy with a different weight for the robust component.

        Parameters
        ----------
        weight : float or None
            The new `robust`, from 0 to 1. None or 0 removes the component.

        Returns
        -------
        Pool
            The modified copy.

        Raises
        ------
        InputError
            If `weight` is out of range.
        """
        return type(self)(self.members, self.weights, weight or 0.0)

    def with_effective_sample_size(self, sample_size: float | None) -> Self:
        """Return a copy with every `d` of every member multiplied by one factor.

        Parameters
        ----------
        sample_size : float or None
            The new `effective_sample_size`, in rows. None or 0 keeps the current one.

        Returns
        -------
        Pool
            The rescaled copy.
        """
        factor = (sample_size or self.effective_sample_size) / self.effective_sample_size
        members = {
            name: prior.with_effective_sample_size(factor * prior.effective_sample_size)
            for name, prior in self.members.items()
        }
        return type(self)(members, self.weights, self.robust)

    def encode_members(self, data: Predictors) -> dict[str, EncodedPrior]:
        return {name: encode_member(name, prior, data) for name, prior in self.members.items()}

    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        """Raise InputError, because `plan_model_search` uses one marginal likelihood per component."""
        raise InputError("A pool has one marginal likelihood per component. Pass the pool to compare().")

    def plan_model_search(self, data: Regression, **options: Any) -> SearchPlan:
        mixture = self.to_mixture(data)
        free_intercept = bool(options.get("free_intercept"))
        likelihoods = (
            ConjugateMarginalLikelihood(data, component, free_intercept) for component in mixture.components
        )
        return PooledSearchPlan(data, list(zip(mixture.weights, likelihoods, strict=True)), **options)

    def get_parameters(self, data: Predictors) -> dict[str, TunableParameter[Self]]:
        return {
            "weight": build_sample_size_parameter(
                data, self.effective_sample_size, type(self).with_effective_sample_size
            ),
            "robust": build_robust_parameter(self.robust, type(self).with_robust_weight),
        }

    def describe(self) -> str:
        weights_text = format_list(
            f"{name} {format_percent(weight)}" for name, weight in zip(self.names, self.weights, strict=True)
        )
        robust_text = f", and a robust part of {format_percent(self.robust)}" if self.robust else ""
        if self.names == (SINGLE_MEMBER_NAME,):
            return self.priors[0].describe() + robust_text
        return f"A pool of {format_count(len(self.names), 'prior')}: {weights_text}{robust_text}"

    def describe_method(self) -> str:
        member_method = PseudoObservations.describe_method(self.priors[0])
        return f"{member_method} In a pool, priors and posteriors are mixtures of such."

    def generate_code(self, target: str, data_variable: str) -> list[str]:
        lines = ["members = {}"]
        for name, member in self.members.items():
            lines += member.generate_code(f"members[{name!r}]", data_variable)
        arguments = f"weights={list(self._raw_weights)!r}, robust={self.robust!r}"
        return [*lines, f"{target} = bc.Pool(members, {arguments})"]

    def _build_repr_blocks(self) -> list[Block]:
        if self.names == (SINGLE_MEMBER_NAME,):
            return [self.describe(), *self.priors[0]._build_repr_blocks()[1:]]
        member_blocks = [
            block
            for name, prior in self.members.items()
            for block in (f"\n{name}:", *prior._build_repr_blocks())
        ]
        return [self.describe(), *member_blocks]


def get_members(prior: SubjectivePrior) -> dict[str, PseudoObservations]:
    """Return a pool's members by name, or an unpooled prior under `UNPOOLED_NAME`."""
    if isinstance(prior, Pool):
        return prior.members
    assert isinstance(prior, PseudoObservations)
    return {UNPOOLED_NAME: prior}


def as_pool(prior: SubjectivePrior) -> Pool:
    """Return a pool unchanged, or an unpooled prior as the only member of a new pool."""
    if isinstance(prior, Pool):
        return prior
    return Pool({SINGLE_MEMBER_NAME: get_members(prior)[UNPOOLED_NAME]})


def build_robust_parameter[Holder](weight: float, setter: Setter[Holder]) -> TunableParameter[Holder]:
    """Build the tunable parameter "robust", which is the weight of the robust component."""
    return TunableParameter("robust", weight, 1e-4, 1.0, setter, is_log_scale=True)


def encode_member(name: str, prior: PseudoObservations, data: Predictors) -> EncodedPrior:
    """Encode the member `prior` for `data`, and prefix any InputError with the expert's `name`."""
    try:
        return prior.encode(data)
    except InputError as error:
        raise InputError(
            str(error) if name in (UNPOOLED_NAME, SINGLE_MEMBER_NAME) else f"{name}: {error}",
            error.columns,
            guess=error.guess,
        ) from None


def _validate_weights(names: list[str], weights: Any) -> tuple[float, ...]:
    if isinstance(weights, Mapping | pd.Series):
        if set(weights.keys()) != set(names):
            raise InputError(
                f"The weights must be those of {format_quoted_list(names)}, "
                f"but their keys are {list(weights.keys())!r}."
            )
        weights = [weights[name] for name in names]
    if weights is None:
        weights = [1.0] * len(names)
    raw_weights = list(weights) if hasattr(weights, "__len__") else []
    if (
        len(raw_weights) != len(names)
        or not all(is_number(w) and 0 <= w <= limits.MAX_MAGNITUDE for w in raw_weights)
        or not any(raw_weights)
    ):
        raise InputError(
            f"Give one weight for each of {format_quoted_list(names)}, with none negative and not all zero. "
            f"The weights are {weights}."
        )
    return tuple(map(float, raw_weights))
