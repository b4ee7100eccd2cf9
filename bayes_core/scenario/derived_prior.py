"""The prior that is derived from a scenario's judgements and data."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

from bayes_core.elicitation.weakly_informative import weak_prior
from bayes_core.errors import InputError
from bayes_core.formatting import format_list
from bayes_core.posterior.question_encoding import find_changed_predictors
from bayes_core.priors.linear_pool import SINGLE_MEMBER_NAME, Pool, encode_member
from bayes_core.priors.prior_base import Prior, SubjectivePrior
from bayes_core.priors.pseudo_observations import PseudoObservations
from bayes_core.scenario.derived_data import ScenarioWithData
from bayes_core.scenario.schema.expert_judgements import GROUP_NAME


class ScenarioWithPrior(ScenarioWithData):
    """A scenario with attributes derived from its judgements, and no further fields."""

    @cached_property
    def unfinished(self) -> Mapping[int, str]:
        """The values that each active but incomplete guess lacks, as text, keyed by the guess's index."""
        missing_by_guess = {}
        response = self.data.response
        for index, guess in enumerate(self.guesses):
            names = self.find_missing_predictors(guess.case, guess.baseline)
            if guess.value is None or guess.is_stale(response):
                names.append(response.column if guess.baseline is None else f"the {response.measure}")
            if guess.active and names:
                missing_by_guess[index] = format_list(names)
        return frozendict(missing_by_guess)

    @cached_property
    def used_indices(self) -> tuple[int, ...]:
        """The indices of the guesses that are active and complete."""
        return tuple(i for i, guess in enumerate(self.guesses) if guess.active and i not in self.unfinished)

    @cached_property
    def elicited_prior(self) -> PseudoObservations:
        """The prior defined by `guesses`, `a` and `b`, even if `informative` is False."""
        guesses = [self.guesses[i] for i in self.used_indices]
        design = self.data.design
        columns = {name: [guess.case.get(name) for guess in guesses] for name in design.predictors}
        baselines = [
            {
                name: guess.baseline[name]
                for name in find_changed_predictors(design, guess.case, guess.baseline)
            }
            if guess.baseline
            else guess.baseline
            for guess in guesses
        ]
        columns[self.data.response.column] = [guess.value for guess in guesses]
        for i in self.used_indices:
            if self.guesses[i].d is None:
                raise InputError(f"Guess {i + 1}: d is empty, but must be positive.", guess=i)
        d = [guess.d for guess in guesses]
        numbers = [i + 1 for i in self.used_indices]
        prior = PseudoObservations(columns, d, self.a, self.b, numbers, baselines)  # type: ignore[arg-type]
        return prior.with_stated_ranges({i: self.guesses[i].elicited_range for i in self.used_indices})

    @cached_property
    def _isolated_scenarios(self) -> Mapping[str, Self]:
        """For each unselected person, by name, a scenario with only their judgements and no experts.

        This scenario represents the selected person. Caching it here would create a reference cycle.
        """
        specification = self.prior_specification
        people = {expert.name: expert for expert in self.experts} | {GROUP_NAME: self.consensus}
        return {
            name: self.replace(prior_specification=specification.isolate_judgements(judgements))
            for name, judgements in people.items()
            if judgements is not specification.selected
        }

    @property
    def scenarios_by_expert(self) -> Mapping[str, Self]:
        """A scenario for each expert and then for the group, by name, with their judgements selected."""
        names = [*(expert.name for expert in self.experts), GROUP_NAME]
        return {name: self._isolated_scenarios.get(name, self) for name in names}

    @property
    def contributing_scenarios(self) -> Mapping[str, Self]:
        """The entries of `scenarios_by_expert` that form the prior.

        If `pooled`, these are the experts who have judgements, or the first expert if none has. Otherwise
        the only entry is the group's. Without experts, it is this scenario.
        """
        if not self.experts:
            return {SINGLE_MEMBER_NAME: self}
        *experts, group = self.scenarios_by_expert.items()
        if not self.pooled:
            return dict([group])
        contributors = [(name, scenario) for name, scenario in experts if scenario.has_judgements]
        return dict(contributors or experts[:1])

    @cached_property
    def pool_members(self) -> Mapping[str, PseudoObservations]:
        """The contributing priors that are proper, and so can be pooled, by name."""
        priors = {name: scenario.elicited_prior for name, scenario in self.contributing_scenarios.items()}
        return {
            name: prior for name, prior in priors.items() if encode_member(name, prior, self.data).is_proper
        }

    def get_expert_weight(self, name: str) -> float:
        """Return an expert's unnormalized weight in the pool.

        Parameters
        ----------
        name : str
            The expert's name.

        Returns
        -------
        float
            The expert's `weight`, or 1 if they are the only contributor or `name` is not an expert's.
        """
        for expert in self.experts:
            if expert.name == name and self.contributing_scenarios.keys() - {name}:
                return expert.weight
        return 1.0

    @cached_property
    def prior(self) -> SubjectivePrior | None:
        """The prior in use: one person's, a pool, the weak prior, or None for the noninformative prior."""
        if not self.informative:
            return weak_prior(self.regression) if self.uses_weak_prior else None
        first, *others = self.contributing_scenarios.values()
        if (others or self.robust) and self.pool_members:
            return Pool(self.pool_members, list(map(self.get_expert_weight, self.pool_members)), self.robust)
        return None if others else first.elicited_prior

    @property
    def uses_weak_prior(self) -> bool:
        """Whether the weak prior is in use, which requires visible responses because it is scaled by them."""
        return self.weak and not self.informative and not self.is_blind

    @property
    def coefficient_prior(self) -> Prior:
        """The prior for model comparison, which is the elicited one only if that fixes every coefficient."""
        if (
            self.models.prior == "own"
            and self.informative
            and self.prior
            and self.prior.can_compare_models(self.data)
        ):
            return self.prior
        return self.models.default_prior
