"""The interface of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.families.links import Link


@dataclass(frozen=True)
class AuxiliaryParameter:
    """A scalar parameter of the likelihood other than the coefficients, with its labels.

    `name` is its column in a table of draws, and `accessor` the posterior's method that summarizes it.
    `title` heads its chart, and `description` names it in a sentence. A table of summaries has a row
    `row_label`, and a row `reciprocal_label` for its reciprocal unless that is empty.
    """

    name: str
    accessor: str
    title: str
    description: str
    row_label: str
    reciprocal_label: str = ""


type AuxiliaryValues = Mapping[AuxiliaryParameter, Array]


@dataclass(frozen=True)
class Family(ABC):
    """The distribution of a response given its mean, which `link` relates to the linear predictor.

    The methods broadcast their arrays. `relative_variances` come from the covariance structure.
    """

    name: ClassVar[str]
    auxiliary_parameters: ClassVar[tuple[AuxiliaryParameter, ...]]
    # The likelihood in exported code, in terms of X, beta, y, the weights w and the auxiliary parameters.
    stan_likelihood: ClassVar[str]
    pymc_likelihood: ClassVar[str]

    link: Link

    @abstractmethod
    def compute_log_likelihood(
        self, responses: Array, means: Array, auxiliary: AuxiliaryValues, relative_variances: Array
    ) -> Array:
        """Return the log density of each of `responses`."""

    @abstractmethod
    def sample_responses(
        self, rng: np.random.Generator, means: Array, auxiliary: AuxiliaryValues, relative_variances: Array
    ) -> Array:
        """Return one random response for each of `means`."""

    @abstractmethod
    def export_auxiliary_draws(self, auxiliary: AuxiliaryValues) -> dict[str, Array]:
        """Return the draws under the names and in the parameterization that other libraries expect."""

    @abstractmethod
    def describe(self, covariance_description: str, variance_description: str) -> str:
        """Return a report's sentence on the model, given the covariance structure's two phrases."""
