"""The `ModelComparison` class, which is the result of `compare`."""

from functools import cached_property

import numpy as np
import pandas as pd

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Regression
from bayes_core.errors import InputError
from bayes_core.findings import Finding, HasInputFindings
from bayes_core.formatting import format_count, format_model_name, format_number, format_percent
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_averaging import (
    AveragedMarginals,
    MixtureComponents,
    compute_averaged_sd,
)
from bayes_core.model_selection.model_counts import ModelCounts
from bayes_core.model_selection.model_probabilities import TOP_MODEL_COUNT, ModelProbabilities
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.averaged_moments import compute_exact_averages
from bayes_core.model_selection.search.enumeration import enumerate_models
from bayes_core.model_selection.search.gibbs_sampler import SamplerResult
from bayes_core.model_selection.search.importance_reweighting import ReferenceSearch
from bayes_core.model_selection.search.search_result import (
    AveragedMoments,
    ModelSample,
    ProgressCallback,
    SearchEstimate,
    SearchResult,
)
from bayes_core.posterior.predictive import Predictive
from bayes_core.rich_display import Block, ReprMixin
from bayes_core.tolerances import MIN_STANDARD_ERROR, ROUNDING_ERROR

BOUND_STANDARD_ERRORS = 4
_MAX_RELIABLE_BOUND = 0.2


class ModelComparison(Predictive, HasInputFindings, ReprMixin):
    """The posterior probabilities of models and terms, and averages over models, as `compare` returns them.

    A model average over the models γ is

        Σ p(γ | y)·p(· | y, γ)

    and is computed on first use.

    Attributes
    ----------
    data : Regression
        The data, whose formula supplies the terms.
    method : {"enumerate", "gibbs", "reweighted"}
        How the probabilities were computed.
    prior_name : str
        The display name of the prior on the parameters.
    model_count : int or float
        The number of allowed models.
    step_count : int
        The number of steps that the Gibbs sampler took, or 0 if it was not used.
    """

    data: Regression

    def __init__(
        self,
        data: Regression,
        evidence: MarginalLikelihood,
        space: ModelSpace,
        model_counts: ModelCounts,
        result: SearchResult | SearchEstimate,
        progress: ProgressCallback,
        sample: ModelSample | None = None,
    ) -> None:
        self.data = data
        self._provided_sample = sample
        self._evidence = evidence
        self._space = space
        self._model_counts = model_counts
        self._progress = progress
        self._sampler_result = result if isinstance(result, SamplerResult) else None
        self._estimate = result if isinstance(result, SearchEstimate) else None
        self._search = result.search if isinstance(result, SearchEstimate) else result
        if self._sampler_result:
            self.method = "gibbs"
        elif self._estimate:
            self.method = "reweighted"
        else:
            self.method = "enumerate"
        self.prior_name = evidence.name
        self._log_constant = evidence.log_constant or 0.0
        self.model_count = model_counts.model_count
        self.step_count = self._sampler_result.step_count if self._sampler_result else 0

    def _build_term_series(self, values: Array, name: str) -> pd.Series:
        return pd.Series(values, self._space.names, name=name, copy=True)

    @property
    def inclusion(self) -> pd.Series:
        """The posterior inclusion probability of each term, summed over the models that contain it."""
        return self._build_term_series(self._search.inclusion, "inclusion")

    @property
    def prior_inclusion(self) -> pd.Series:
        """The prior inclusion probability of each term."""
        return self._build_term_series(self._model_counts.inclusion, "prior_inclusion")

    @property
    def inclusion_error(self) -> pd.Series:
        """The Monte Carlo standard error of each inclusion probability, which is zero after enumeration."""
        return self._build_term_series(
            self._estimate.standard_errors if self._estimate else np.zeros(len(self._space.names)), "error"
        )

    @property
    def reweighting_bound(self) -> float:
        """The error bound of an estimated probability, which is four times the largest `inclusion_error`.

        A large standard error is itself poorly estimated, so a bound of 0.2 or more is reported as 1.
        """
        bound = BOUND_STANDARD_ERRORS * float(self.inclusion_error.to_numpy().max(initial=0))
        return bound if bound < _MAX_RELIABLE_BOUND else 1.0

    @property
    def inclusion_bayes_factor(self) -> pd.Series:
        """The ratio of each term's posterior odds of inclusion to its prior odds.

        It is clipped to 10^±300, and is 1 for a term that is in every allowed model or in none.
        """
        prior_inclusion = self._model_counts.inclusion
        search = self._search
        is_fixed = (prior_inclusion <= 0) | (prior_inclusion >= 1 - ROUNDING_ERROR)
        prior_inclusion = np.where(is_fixed, 0.5, prior_inclusion)
        # The sampler cannot resolve a probability below its own error.
        min_probability = np.maximum(self.inclusion_error.to_numpy(), MIN_STANDARD_ERROR)
        log_odds = np.log10(np.maximum(search.inclusion, min_probability)) - np.log10(
            np.maximum(search.exclusion, min_probability)
        )
        log_factor = np.clip(log_odds - np.log10(prior_inclusion / (1 - prior_inclusion)), -300, 300)
        return self._build_term_series(np.where(is_fixed, 1.0, 10**log_factor), "bayes_factor")

    def terms(self) -> pd.DataFrame:
        """Return a table of the evidence for each term.

        Returns
        -------
        DataFrame
            One row per term, with the columns `prior_inclusion`, `inclusion`, `bayes_factor` and, unless the
            result is exact, `error` (the Monte Carlo standard error of `inclusion`).
        """
        columns = [self.prior_inclusion, self.inclusion, self.inclusion_bayes_factor]
        return pd.concat([*columns, self.inclusion_error] if self._estimate else columns, axis=1)

    def sizes(self) -> pd.DataFrame:
        """Return the prior and posterior distributions of the model size.

        Returns
        -------
        DataFrame
            The probabilities `prior` and `posterior`, indexed by the number of terms.
        """
        index = pd.Index(
            np.arange(len(self._search.size_probabilities)) + self._space.is_forced.sum(), name="terms"
        )
        return pd.DataFrame(
            {"prior": self._model_counts.size_probabilities, "posterior": self._search.size_probabilities},
            index,
        )

    def rank_models(self, count: int) -> list[tuple[tuple[str, ...], float]]:
        """Return the most probable models, without the cost of building a DataFrame.

        Parameters
        ----------
        count : int
            The maximum number of models.

        Returns
        -------
        list of (tuple of str, float)
            Each model's terms and posterior probability, in descending order of probability.

        Raises
        ------
        InputError
            If `count` is not a positive integer, or is too many models to list.
        """
        models, log_weights = self._get_top_models(count)
        probabilities = np.minimum(np.exp(log_weights - self._search.log_total), 1).tolist()
        return [
            (self._space.get_term_names(model), probability)
            for model, probability in zip(models, probabilities, strict=True)
        ]

    @cached_property
    def model_probabilities(self) -> ModelProbabilities:
        """The probabilities that charts show, as plain arrays."""
        search, model_counts = self._search, self._model_counts
        top_models, log_weights = search.top_models[:TOP_MODEL_COUNT], search.log_weights[:TOP_MODEL_COUNT]
        return ModelProbabilities(
            self._space.names,
            self.prior_name,
            self.model_count,
            int(self._space.is_forced.sum()),
            top_models,
            np.exp(log_weights - search.log_total),
            search.inclusion,
            model_counts.inclusion,
            search.size_probabilities,
            model_counts.size_probabilities,
            self.reweighting_bound if self.method == "reweighted" else 0.0,
        ).cap_below_one()

    def top(self, count: int = 10) -> pd.DataFrame:
        """Return a table of the most probable models.

        Parameters
        ----------
        count : int, default 10
            The maximum number of models.

        Returns
        -------
        DataFrame
            One row per model, in descending order of probability, with the columns `terms`, `probability`
            and `log_bayes_factor` (the natural log, against the model with no terms).

        Raises
        ------
        InputError
            If `count` is not a positive integer, or is too many models to list.
        """
        models, log_weights = self._get_top_models(count)
        ranked = self.rank_models(count)
        scores = log_weights - self._space.log_prior[self._space.count_free_terms(models)]
        return pd.DataFrame(
            {
                "terms": [terms for terms, _ in ranked],
                "probability": [probability for _, probability in ranked],
                "log_bayes_factor": scores - self._null_log_evidence,
            }
        )

    def _get_top_models(self, count: int) -> tuple[Array, Array]:
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"count must be a positive whole number of models, not {count!r}.")
        if count > len(self._search.top_models) and not self._has_all_models and not self._estimate:
            if min(count, self.model_count) > 16 * limits.MAX_LISTED_MODELS:
                raise InputError(
                    f"count must be at most {16 * limits.MAX_LISTED_MODELS:,} models, not {count:,}."
                )
            self._search = enumerate_models(
                self._evidence, self._space, self.model_count, int(count), self._progress
            )
        return self._search.top_models[:count], self._search.log_weights[:count]

    @cached_property
    def _null_log_evidence(self) -> float:
        null_model = np.zeros((1, len(self._space.names)), dtype=bool)
        return self._compute_log_evidence(self._space.build_column_mask(null_model))

    def _compute_log_evidence(self, mask: Array) -> float:
        """Compute log p(y) of the model with the column `mask`, without `_log_constant` or the Jacobian."""
        return float(direct_fits.compute_log_evidence(self._evidence, mask)[0])

    def log_marginal(self, terms: tuple[str, ...] | list[str]) -> float:
        """Compute the log marginal likelihood, log p(y), of one model.

        It is the density of the response in its original units, as `Posterior.log_marginal` is.

        Parameters
        ----------
        terms : tuple or list of str
            The model's terms.

        Returns
        -------
        float
            The natural log of p(y).

        Raises
        ------
        InputError
            If a term is not in the formula, or if the prior is improper. The proper priors are
            `PseudoObservations` with a, b > 0, `Pool` and `HoffPrior`.
        """
        if self._evidence.log_constant is None:
            raise InputError(
                f"p(y) is not defined under {self.prior_name}, which is improper. Use Bayes factors."
            )
        mask = self._space.build_column_mask(self._space.encode_model(terms)[None])
        return float(self._compute_log_evidence(mask) + self._log_constant + self.data.log_jacobian)

    @property
    def best(self) -> tuple[str, ...]:
        """The terms of the most probable model."""
        return self._space.get_term_names(self._search.top_models[0])

    @property
    def median_model(self) -> tuple[str, ...]:
        """The terms whose inclusion probability is at least 0.5."""
        return self._space.get_term_names(self._search.inclusion >= 0.5)

    def compute_signs(self, count: int = 10) -> pd.DataFrame:
        """Compute the sign of each term's coefficient in the most probable models.

        Parameters
        ----------
        count : int, default 10
            The maximum number of models.

        Returns
        -------
        DataFrame
            One row per model and one column per term. An entry is 1 or −1 for the sign, 0 if the model
            excludes the term, and 2 if it includes a term that has several columns.

        Raises
        ------
        InputError
            If `count` is not a positive integer, or is too many models to list.
        """
        models, _ = self._get_top_models(count)
        coefficients = MixtureComponents(
            self._evidence, self._space, _build_exact_sample(models, np.ones(len(models)))
        ).coefficients
        first_columns = [columns[0] for columns in self._space.columns]
        signs = np.where(self._space.widths > 1, 2, np.where(coefficients[:, first_columns] < 0, -1, 1))
        return pd.DataFrame(signs * models, columns=self._space.names)

    def trace(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the Gibbs sampler's traces, for checking convergence.

        Returns
        -------
        estimates : DataFrame
            The running inclusion probabilities, indexed by step, with one column per term.
        chain_sizes : DataFrame
            The size of each chain's current model, indexed by step, with one column per chain.

        Raises
        ------
        InputError
            If the models were not sampled.
        """
        if not self._sampler_result:
            raise InputError(
                "The models were enumerated, so there is no trace. Pass method='gibbs' to sample."
            )
        steps = pd.Index(self._sampler_result.trace_steps, name="step")
        estimates = pd.DataFrame(self._sampler_result.trace, steps, self._space.names, copy=True)
        return estimates, pd.DataFrame(self._sampler_result.chain_sizes, steps, copy=True)

    @property
    def _has_all_models(self) -> bool:
        return (
            not self._estimate
            and len(self._search.top_models) + self._search.unidentified_count >= self.model_count
        )

    @cached_property
    def _exact_averages(self) -> tuple[AveragedMoments, ModelSample]:
        return compute_exact_averages(
            self._evidence, self._space, self._search, self.model_count, self._progress
        )

    @cached_property
    def _sample(self) -> ModelSample:
        if self._has_all_models:
            weights = np.exp(self._search.log_weights - self._search.log_total)
            return _build_exact_sample(self._search.top_models[weights > 0], weights[weights > 0])
        if self._estimate:
            return self._estimate.sample
        return self._provided_sample or self._exact_averages[1]

    @cached_property
    def _components(self) -> MixtureComponents:
        return MixtureComponents(self._evidence, self._space, self._sample)

    @property
    def reference_search(self) -> ReferenceSearch:
        """The search result and model sample, for reweighting under another prior."""
        return ReferenceSearch(self._evidence, self._space, self._search, self._sample)

    @cached_property
    def _moments(self) -> AveragedMoments:
        if self._has_all_models or self._estimate:
            return self._components.compute_moments()
        return self._exact_averages[0]

    def compute_marginals(self, contrasts: Array) -> AveragedMarginals:
        """Return the model-averaged distribution of each c'β: a mixture of t's, and a point mass at zero."""
        return AveragedMarginals(self._components, contrasts, 0.0, self._moments)

    def compute_predictive(self, rows: Array, relative_variances: Array | float = 1.0) -> AveragedMarginals:
        """Return the model-averaged distribution of a new observation at each design row."""
        return AveragedMarginals(self._components, rows, relative_variances, self._moments)

    def moments(self) -> pd.DataFrame:
        """Compute the coefficients' model-averaged moments, which is faster than `coefficients`.

        Returns
        -------
        DataFrame
            One row per coefficient, with the columns `estimate` (the mean) and `sd`.
        """
        identity = np.eye(len(self.data.design.names))
        rows, offset, _ = self._evidence.standardize_contrasts(identity)
        sd = compute_averaged_sd(self._evidence, self._moments, identity)
        return pd.DataFrame(
            {"estimate": offset + rows @ self._moments.mean, "sd": sd}, self.data.design.names
        )

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Summarise each coefficient's model-averaged posterior, including its point mass at zero.

        Parameters
        ----------
        level : float, default 0.95
            The probability of the central credible interval.

        Returns
        -------
        DataFrame
            One row per coefficient, with the columns `estimate` (the mean), `sd`, `lower`, `upper` and
            `tail_error`. The last is the standard error of the probability beyond either limit, and is
            zero if the result is exact.

        Raises
        ------
        InputError
            If `level` is not between 0 and 1.
        """
        marginals = self.compute_marginals(np.eye(len(self.data.design.names)))
        lower, upper, error = marginals.compute_interval_with_error(level)
        return self.moments().assign(lower=lower, upper=upper, tail_error=error)

    @property
    def findings(self) -> tuple[Finding, ...]:  # type: ignore[override]
        """The caveats on the result, such as models that cannot be identified."""
        findings = list(self.input_findings)
        if count := self._search.unidentified_count:
            findings.append(Finding.from_values("unidentified", count=count))
        if self._sampler_result and self._evidence.is_singular:
            findings.append(Finding("unidentified, not counted"))
        if self._sampler_result and self._sampler_result.is_upper_bound:
            findings.append(Finding("upper bounds"))
        if not self._model_counts.is_exact:
            findings.append(Finding("prior estimated"))
        return tuple(findings)

    def describe_search(self) -> str:
        """Describe how the models were searched, and how accurate the result is.

        Returns
        -------
        str
            One sentence.
        """
        if not self._estimate:
            return f"Exact, over {format_count(self.model_count, 'model')}."
        if not self._sampler_result:
            return (
                f"Reweighted from {format_count(len(self._search.top_models), 'model')} "
                "found under another prior, "
                f"which may miss by up to {format_percent(self.reweighting_bound)}."
            )
        return (
            f"Sampled from {format_count(self.model_count, 'model')} in {self.step_count:,} steps; "
            "the largest Monte Carlo error of an inclusion probability is "
            f"{format_number(self._sampler_result.standard_errors.max(), 2)}."
        )

    def _format_heading(self) -> list[str]:
        return [
            f"Models of {self.data.formula} under {self.prior_name}.",
            self.describe_search(),
            *self.notes,
        ]

    def _build_repr_blocks(self) -> list[Block]:
        top = self.top(5)
        return [
            *self._format_heading(),
            self.terms(),
            "\nThe best models:",
            top.assign(terms=top["terms"].map(format_model_name)),
        ]


def _build_exact_sample(models: Array, weights: Array) -> ModelSample:
    return ModelSample(models, weights / weights.sum(), np.zeros(len(models)))
