"""The interface of an algorithm that computes posteriors."""

from abc import ABC, abstractmethod

from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.posterior.posterior_base import PosteriorBase


class Engine(ABC):
    """An algorithm for some families and covariance structures.

    The prior's arrays may have a leading axis of frames, which the result then has too.
    """

    # A report's sentence on how the posterior was computed.
    description: str

    @abstractmethod
    def can_fit(self, data: Predictors) -> bool:
        """Return whether it applies to the family and the covariance structure of `data`."""

    @abstractmethod
    def compute_prior_distribution(self, data: Predictors, prior: MixturePrior) -> ParameterDistribution:
        """Return the distribution of the parameters before any response is seen."""

    @abstractmethod
    def compute_posterior(self, data: Regression, prior: MixturePrior, allow_improper: bool) -> PosteriorBase:
        """Return the posterior. If it is improper, raise InputError unless `allow_improper` is true."""
