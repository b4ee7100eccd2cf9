"""Predictions, differences and scores, from one model or from an average of models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array, PerFrame, compute_root_mean_square, is_number
from bayes_core.data.holdout_set import HoldoutSet
from bayes_core.data.model_frame import Predictors
from bayes_core.errors import InputError
from bayes_core.families.links import IDENTITY_LINK
from bayes_core.formula.cases import Cases, count_cases
from bayes_core.formula.contrast_rows import build_contrast_row, iter_difference_blocks
from bayes_core.formula.response import Transform
from bayes_core.io.dataframe_interchange import Table, as_pandas
from bayes_core.posterior.question_encoding import EncodedContrast, Question

_SUMMARY_COLUMNS = pd.Index(["estimate", "sd", "lower", "upper", "p_above"])
_IDENTITY_TRANSFORM = Transform("The threshold")


class Marginals(Protocol):
    """The distributions of several linear functions of β."""

    @property
    def location(self) -> Array: ...
    @property
    def median(self) -> Array: ...
    @property
    def sd(self) -> Array: ...
    def compute_interval(self, level: float) -> tuple[Array, Array]: ...
    def sf(self, value: Array | float) -> Array: ...
    def log_pdf(self, values: Array) -> Array: ...


class Predictive(ABC):
    """The base class that derives predictions, contrasts and scores from marginal distributions."""

    data: Predictors

    @abstractmethod
    def compute_marginals(self, contrasts: Array) -> Marginals:
        """Return the distribution of c'β for each row c. At a design row, that is the linear predictor."""

    @abstractmethod
    def compute_predictive(self, rows: Array, relative_variances: Array | float = 1.0) -> Marginals:
        """Return the distribution of a new observation at each design row, on the model's scale."""

    def split_rows(self, row_count: int) -> list[slice]:
        """Return the slices of design rows whose marginals are computed at once. A mixture takes fewer."""
        return [slice(None)] if row_count else []

    def predict(self, new: Cases, level: float = 0.95, original_units: bool = False) -> pd.DataFrame:
        """Compute estimates and intervals for the mean response and a new observation at each case.

        The mean response is the linear predictor x'β, and a new observation is x'β + ε. In a weighted model a
        new observation has the mean weight, unless its case has a positive value in the weight column.

        Parameters
        ----------
        new : DataFrame, dict of columns or list of dicts
            The cases, with the predictors in their raw columns and units.
        level : float
            The probability of each credible interval, strictly between 0 and 1.
        original_units : bool
            Whether to invert the response's transform. Under a log or a square root, the estimate is then a
            median. By default, results are on the model's scale.

        Returns
        -------
        DataFrame
            One row per case, with `estimate`, `lower` and `upper` for the mean response, and `new_lower` and
            `new_upper` for a new observation. The limits are infinite where the distribution is flat.

        Raises
        ------
        InputError
            If a case lacks a predictor or has an invalid value, or `level` is invalid.
        """
        names = ["estimate", "lower", "upper", "new_lower", "new_upper"]
        return self._tabulate_cases(
            new, lambda rows, variances: self.compute_intervals(rows, level, original_units, variances), names
        )

    def compute_mean_intervals(self, rows: Array, level: PerFrame, original_units: bool = True) -> Array:
        """Return the mean response's estimates, lower limits and upper limits along the first axis."""
        transform = self.data.response if original_units else _IDENTITY_TRANSFORM
        linear_predictor = self.compute_marginals(rows)
        estimate = self._get_mean_estimate(linear_predictor, transform)
        values = np.broadcast_arrays(estimate, *linear_predictor.compute_interval(level))
        return self._to_means(np.array(values), transform)

    def compute_intervals(
        self,
        rows: Array,
        level: PerFrame,
        original_units: bool = True,
        relative_variances: Array | float = 1.0,
    ) -> Array:
        """Return the five columns of `predict` along the first axis, for design rows."""
        transform = self.data.response if original_units else _IDENTITY_TRANSFORM
        mean_intervals = self.compute_mean_intervals(rows, level, original_units)
        new_limits = self.compute_predictive(rows, relative_variances).compute_interval(level)
        return np.array(np.broadcast_arrays(*mean_intervals, *map(transform.invert, new_limits)))

    def exceedance(self, new: Cases, threshold: float) -> pd.DataFrame:
        """Compute the probabilities that the mean response and a new observation exceed a threshold.

        Parameters
        ----------
        new : DataFrame, dict of columns or list of dicts
            The cases, with the predictors in their raw columns and units.
        threshold : float
            The value to exceed, in the response's original units.

        Returns
        -------
        DataFrame
            One row per case, with the probabilities `mean` for the mean response and `new` for a new
            observation.

        Raises
        ------
        InputError
            If a case lacks a predictor or has an invalid value, or `threshold` is invalid.
        """
        return self._tabulate_cases(
            new,
            lambda rows, variances: self.compute_exceedance_probabilities(rows, threshold, variances),
            ["mean", "new"],
        )

    def compute_exceedance_probabilities(
        self, rows: Array, threshold: PerFrame, relative_variances: Array | float = 1.0
    ) -> Array:
        """Return the two columns of `exceedance` along the first axis, for design rows."""
        value = np.vectorize(self.data.response.apply_scalar, [float])(threshold)
        mean_probabilities = self.compute_marginals(rows).sf(self.data.family.link.apply(value))
        return np.array([mean_probabilities, self.compute_predictive(rows, relative_variances).sf(value)])

    def p_above(self, value: float = 0.0) -> pd.Series:
        """Compute the probability that each coefficient exceeds a value.

        Parameters
        ----------
        value : float
            The value to exceed.

        Returns
        -------
        Series
            The probability by coefficient, which is NaN where the distribution is flat.

        Raises
        ------
        InputError
            If `value` is not a number.
        """
        names = self.data.design.names
        probabilities = self.compute_marginals(np.eye(len(names))).sf(
            _transform_threshold(value, _IDENTITY_TRANSFORM)
        )
        return pd.Series(probabilities, names, name="p_above")

    def contrast(
        self, multiples: Mapping[str, float], level: float = 0.95, threshold: float = 0.0
    ) -> pd.Series:
        """Summarize a linear combination c'β of the coefficients.

        Parameters
        ----------
        multiples : mapping of str to float
            The entries of c by coefficient name. Omitted entries are zero.
        level : float
            The probability of each credible interval, strictly between 0 and 1.
        threshold : float
            The value that `p_above` refers to.

        Returns
        -------
        Series
            The `estimate`, `sd`, `lower`, `upper`, and `p_above`, the probability of exceeding `threshold`.

        Raises
        ------
        InputError
            If a name is not a coefficient's, or `level` or `threshold` is invalid.
        """
        row = build_contrast_row(self.data.design, multiples)
        return pd.Series(
            self._summarize_contrasts(row, level, threshold, _IDENTITY_TRANSFORM)[:, 0],
            _SUMMARY_COLUMNS,
            name="contrast",
        )

    def difference(
        self,
        cases: Cases,
        baselines: Cases,
        level: float = 0.95,
        threshold: float | None = None,
        original_units: bool = False,
    ) -> pd.DataFrame:
        """Summarize the mean response at each case minus that at its baseline.

        Parameters
        ----------
        cases : DataFrame, dict of columns or list of dicts
            The cases, in raw units. A predictor that cancels in the difference needs no column.
        baselines : DataFrame, dict of columns or list of dicts
            One baseline for all cases, or one per case. An omitted column takes its values from `cases`.
        level : float
            The probability of each credible interval, strictly between 0 and 1.
        threshold : float, optional
            The value that `p_above` refers to, on the scale of the results. None means no difference: 0, or
            1 for a ratio.
        original_units : bool
            Whether to invert the response's transform. By default, results are on the model's scale. Under a
            log they become ratios, whose estimate is a median and whose `sd` is infinite. Under log(y + c)
            they are ratios of y + c.

        Returns
        -------
        DataFrame
            One row per case, with `estimate`, `sd`, `lower`, `upper` and `p_above`, as in `contrast`.

        Raises
        ------
        InputError
            If `original_units` is true under a square root, or another argument is invalid.
        """
        response = self.data.response
        if original_units and response.function == "sqrt":
            raise InputError(
                f"A difference in {response.name} does not correspond to a single difference "
                f"or ratio in '{response.column}'. "
                "Leave it on the model's scale, or predict both cases."
            )
        transform = response.difference_transform if original_units else _IDENTITY_TRANSFORM
        blocks = iter_difference_blocks(self.data.design, cases, baselines)
        summaries = (
            self._summarize_contrasts(rows[batch], level, threshold, transform)
            for rows in blocks
            for batch in self.split_rows(len(rows))
        )
        return _build_table(cases, summaries, _SUMMARY_COLUMNS)

    def _summarize_contrasts(
        self, rows: Array, level: float, threshold: float | None, transform: Transform
    ) -> Array:
        marginals = self.compute_marginals(rows)
        estimate, lower, upper = transform.invert(
            np.array([_get_point_estimate(marginals, transform), *marginals.compute_interval(level)])
        )
        sd = np.where(marginals.sd > 0, np.inf, 0.0) if transform.function else marginals.sd / transform.scale
        return np.array(
            [estimate, sd, lower, upper, marginals.sf(_transform_threshold(threshold, transform))]
        )

    def answers(self, questions: Sequence[Question], level: float = 0.95) -> pd.DataFrame:
        """Summarize the quantity that each question asks about.

        Parameters
        ----------
        questions : sequence of Question
            The questions.
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        DataFrame
            One row per question, indexed by title, with `measure`, `estimate`, `lower`, `upper`, `side`,
            `threshold` and `probability`. The probability is that of lying on that `side`, "above" or
            "below", of the threshold.

        Raises
        ------
        InputError
            If a question does not match the model, or `level` is invalid.
        """
        contrasts = [question.encode(self.data.design) for question in questions]
        estimate, lower, upper, probability = (
            self.evaluate_contrasts(contrasts, level) if contrasts else np.empty((4, 0))
        )
        columns = {
            "measure": [contrast.measure for contrast in contrasts],
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "side": ["below" if contrast.is_below else "above" for contrast in contrasts],
            "threshold": [contrast.threshold for contrast in contrasts],
            "probability": probability,
        }
        return pd.DataFrame(columns, pd.Index([contrast.title for contrast in contrasts], name="question"))

    def evaluate_contrasts(self, contrasts: Sequence[EncodedContrast], level: PerFrame) -> Array:
        """Return the estimates, lower limits, upper limits and probabilities along the first axis."""
        rows = np.vstack([contrast.row for contrast in contrasts])
        signs = np.array([-1 if contrast.is_below else 1 for contrast in contrasts])
        thresholds = np.array([contrast.transform.apply_scalar(contrast.threshold) for contrast in contrasts])
        marginals = self.compute_marginals(rows)
        is_ratio = np.array([bool(contrast.transform.function) for contrast in contrasts])
        estimate = (
            np.where(is_ratio, marginals.median, marginals.location) if is_ratio.any() else marginals.location
        )
        probability = self.compute_marginals(signs[:, None] * rows).sf(signs * thresholds)
        values = np.array(np.broadcast_arrays(estimate, *marginals.compute_interval(level), probability))
        for i, contrast in enumerate(contrasts):
            values[:3, ..., i] = contrast.transform.invert(values[:3, ..., i])
        return values

    def score(self, test: Table, level: float = 0.95) -> pd.Series:
        """Score the predictions of the complete rows of a test table, in the response's original units.

        Parameters
        ----------
        test : DataFrame or Arrow-compatible table
            The test rows, with the predictors and the response.
        level : float
            The probability of each credible interval, strictly between 0 and 1.

        Returns
        -------
        Series
            The `rmse` of the estimates, the summed log predictive density `log_score`, and the `coverage` of
            the intervals for new observations. Its name says how many rows are used, and whether a response
            of zero keeps the log score on the model's scale.

        Raises
        ------
        InputError
            If `test` lacks a column, has an invalid value or has no complete row, or `level` is invalid.
        """
        row_scores = self.compute_row_scores(HoldoutSet.from_table(self.data, test), level)
        values = {
            "rmse": compute_root_mean_square(row_scores["error"].to_numpy()),
            "log_score": row_scores["log_score"].sum(skipna=False),
            "coverage": row_scores["is_covered"].mean(),
        }
        return pd.Series(values, name=row_scores.attrs["about"])

    def compute_row_scores(self, test: HoldoutSet, level: float) -> pd.DataFrame:
        """Return each test row's `error`, `log_score` and `is_covered`, by its index in the test table."""
        response = self.data.response
        batch_results = []
        start = 0
        blocks = self.data.design.iter_encoded_blocks(test.cases, test.row_indices + 1)
        for rows in (block[batch] for block in blocks for batch in self.split_rows(len(block))):
            row_slice = slice(start, start + len(rows))
            start += len(rows)
            predictive = self.compute_predictive(rows, test.relative_variances[row_slice])
            y = test.transformed_responses[row_slice]
            estimate = self._to_means(
                self._get_mean_estimate(self.compute_marginals(rows), response), response
            )
            batch_results.append(
                [
                    test.responses[row_slice] - estimate,
                    predictive.log_pdf(y),
                    *predictive.compute_interval(level),
                ]
            )
        error, log_density, lower, upper = np.concatenate(batch_results, axis=1)
        log_jacobians = response.compute_log_jacobian(test.responses)
        columns = {"error": error, "log_score": log_density + (0 if log_jacobians is None else log_jacobians)}
        columns["is_covered"] = (lower <= test.transformed_responses) & (test.transformed_responses <= upper)
        table = pd.DataFrame(columns, test.row_indices)
        description = test.description
        if log_jacobians is None:
            description += f", with the log score of {response.name}"
        table.attrs["about"] = description
        return table

    def _get_mean_estimate(self, linear_predictor: Marginals, transform: Transform) -> Array:
        """Return the point estimate of η that `_to_means` takes to one of the mean response."""
        if self.data.family.link != IDENTITY_LINK:
            return linear_predictor.median
        return _get_point_estimate(linear_predictor, transform)

    def _to_means(self, linear_predictors: Array, transform: Transform) -> Array:
        """Invert the link, which gives means on the model's scale, and then the response's `transform`."""
        return transform.invert(self.data.family.link.invert(linear_predictors))

    def _tabulate_cases(
        self, cases: Cases, summarize: Callable[[Array, Array], Array], names: list[str]
    ) -> pd.DataFrame:
        cases = as_pandas(cases)
        design = self.data.design
        relative_variances = self.data.covariance.get_case_variances(cases)
        blocks = zip(
            design.iter_encoded_blocks(cases), design.make_block_slices(len(relative_variances)), strict=True
        )
        summaries = (
            summarize(rows[batch], relative_variances[block][batch])
            for rows, block in blocks
            for batch in self.split_rows(len(rows))
        )
        return _build_table(cases, summaries, names)


def _build_table(cases: Cases, blocks: Iterable[Array], names: list[str] | pd.Index) -> pd.DataFrame:
    """Fill a table one block at a time, so that peak memory is little more than the result's."""
    values = np.empty((len(names), count_cases(cases)))
    start = 0
    for block in blocks:
        values[:, start : start + block.shape[1]] = block
        start += block.shape[1]
    return pd.DataFrame(values.T, cases.index if isinstance(cases, pd.DataFrame) else None, names, copy=False)


def _get_point_estimate(marginals: Marginals, transform: Transform) -> Array:
    """Return the mean, or the median if `transform` is nonlinear and so preserves only quantiles."""
    return marginals.median if transform.function else marginals.location


def _transform_threshold(threshold: float | None, transform: Transform) -> float:
    if threshold is not None and not is_number(threshold):
        raise InputError(f"The threshold must be a number, and not {threshold!r}.")
    return 0.0 if threshold is None else transform.apply_scalar(threshold)
