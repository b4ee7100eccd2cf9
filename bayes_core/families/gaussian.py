"""The normal likelihood."""

from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.families.family import AuxiliaryParameter, AuxiliaryValues, Family
from bayes_core.families.links import IDENTITY_LINK, Link
from bayes_core.formula.design import VARIANCE_NAME

RESIDUAL_VARIANCE = AuxiliaryParameter(
    name=VARIANCE_NAME,
    accessor="variance",
    title="Noise σ²",
    description="noise variance σ²",
    row_label="variance σ²",
    reciprocal_label="precision τ",
)


@dataclass(frozen=True)
class Gaussian(Family):
    """The family y ~ N(μ, v·σ²), where v is the row's relative variance."""

    name = "gaussian"
    auxiliary_parameters = (RESIDUAL_VARIANCE,)
    stan_likelihood = "y ~ normal(X * beta, sigma ./ sqrt(w));"
    pymc_likelihood = 'pm.Normal("y", pm.math.dot(X, beta), sigma / np.sqrt(w), observed=y)'

    link: Link = IDENTITY_LINK

    def compute_log_likelihood(
        self, responses: Array, means: Array, auxiliary: AuxiliaryValues, relative_variances: Array
    ) -> Array:
        variance = auxiliary[RESIDUAL_VARIANCE]
        standardized = (responses - means) / np.sqrt(variance)
        row_constants = -np.log(2 * np.pi * relative_variances) / 2
        return np.asarray(row_constants - np.log(variance) / 2 - standardized**2 / (2 * relative_variances))

    def sample_responses(
        self, rng: np.random.Generator, means: Array, auxiliary: AuxiliaryValues, relative_variances: Array
    ) -> Array:
        sd = np.sqrt(auxiliary[RESIDUAL_VARIANCE]) * np.sqrt(relative_variances)
        return np.asarray(means + sd * rng.standard_normal(means.shape))

    def export_auxiliary_draws(self, auxiliary: AuxiliaryValues) -> dict[str, Array]:
        return {"sigma": np.sqrt(auxiliary[RESIDUAL_VARIANCE])}

    def describe(self, covariance_description: str, variance_description: str) -> str:
        return (
            "The response is linear in the model's columns, "
            f"with {covariance_description} normal errors of variance {variance_description}."
        )
