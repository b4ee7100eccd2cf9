"""The base classes for priors, which let other code use a prior without knowing its class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.engines import dispatch
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.search_plan import SearchPlan
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.posterior.predictive import Predictive
from bayes_core.rich_display import ReprMixin
from bayes_core.tunable_parameter import TunableParameter


class Prior(ABC):
    """An immutable prior on the coefficients and the residual variance, which compares by value.

    A subclass defined with a `key` and a `title` can be selected in a scenario, and so in the app. Its
    fields are then filled from the `ModelSettings` fields of the same names.
    """

    registry: ClassVar[dict[str, type[Prior]]] = {}
    title: ClassVar[str]
    # Whether the intercept has a proper prior, so that models without it can be compared.
    can_drop_intercept: ClassVar[bool] = False
    # These caveats are attached to every model comparison under this prior.
    comparison_findings: tuple[Finding, ...] = ()

    def __init_subclass__(cls, key: str = "", title: str = "", **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if key:
            Prior.registry[key] = cls
            cls.title = title

    @abstractmethod
    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        """Build the marginal likelihood that scores each model of `data`.

        Raises InputError if Bayes factors are undefined under this prior.
        """

    def can_compare_models(self, data: Predictors) -> bool:
        """Return whether the prior determines every coefficient, as Bayes factors require."""
        return True

    def compute_posterior(self, data: Regression) -> Predictive:
        """Compute the posterior of the model that has all the formula's terms."""
        return SearchPlan(data, self.build_marginal_likelihood(data), among=[data.design.term_names]).run()

    def get_parameters(self, data: Predictors) -> dict[str, TunableParameter[Self]]:
        """Return the hyperparameters that can be varied, by name."""
        return {}

    def plan_model_search(self, data: Regression, **options: Any) -> SearchPlan:
        """Plan a comparison of models under this prior, with the `options` of `compare`."""
        return SearchPlan(
            data, self.build_marginal_likelihood(data, bool(options.get("free_intercept"))), **options
        )

    def as_subjective(self) -> SubjectivePrior:
        """Return this prior if it is a `SubjectivePrior`, and otherwise raise InputError."""
        raise InputError(
            f"The prior must be PseudoObservations or a Pool, not {type(self).__name__}. "
            "Pass that prior to compare() instead."
        )


class SubjectivePrior(ReprMixin, Prior):
    """A prior that states an opinion, as one expert's pseudo-observations or as a pool of them."""

    can_drop_intercept = True
    # These are the mixture weights of the members and of the robust component.
    weights: tuple[float, ...] = (1.0,)
    robust: float = 0.0

    @property
    @abstractmethod
    def is_informative(self) -> bool:
        """Whether the prior has any guess, or is proper for the residual variance."""

    @abstractmethod
    def encode_members(self, data: Predictors) -> Mapping[str, EncodedPrior]:
        """Return each member, by name, in the coordinates of `data`."""

    @abstractmethod
    def describe(self) -> str:
        """Return a one-line description of the prior.

        Returns
        -------
        str
            The hyperparameters, or for a pool the members and their weights.
        """

    def describe_briefly(self) -> str:
        """Return a description that is short enough for a table cell."""
        return self.describe()

    @abstractmethod
    def describe_method(self) -> str:
        """Return the sentences that describe the prior in a report's methods section."""

    @abstractmethod
    def generate_code(self, target: str, data_variable: str) -> list[str]:
        """Return lines of Python that assign an equal prior to the variable `target`.

        `data_variable` is the name of the variable that holds the data. User text appears only in literals.
        """

    def to_mixture(self, data: Predictors) -> MixturePrior:
        """Return the prior in the form that engines take."""
        return MixturePrior.from_members(data, self.encode_members(data), self.weights, self.robust)

    def compute_distribution(self, data: Predictors) -> ParameterDistribution:
        """Return the distribution of the parameters before any response is seen."""
        return dispatch.compute_prior_distribution(data, self.to_mixture(data))

    def compute_posterior(self, data: Regression) -> Fit:
        return dispatch.compute_posterior(data, self.to_mixture(data))

    def as_subjective(self) -> Self:
        return self


def initialize_fields(prior: Prior, **fields: Any) -> None:
    """Set the fields of a frozen dataclass from its own `__init__`, as a generated one would."""
    for name, value in fields.items():
        object.__setattr__(prior, name, value)


def validate_prior(prior: object) -> Prior | None:
    """Return `prior` if it is a `Prior` or None, and otherwise raise InputError."""
    if prior is not None and not isinstance(prior, Prior):
        prior_names = ", ".join(f"{prior_class.__name__}()" for prior_class in Prior.registry.values())
        raise InputError(
            f"The prior must be None, PseudoObservations, a Pool, or one of {prior_names}, "
            f"but its type is {type(prior).__name__}."
        )
    return prior
