"""The conjugate prior made of guesses at cases and a gamma prior on the residual precision."""

import pprint
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_core import limits
from bayes_core.array_utils import Array, set_read_only
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.engines.mixture_prior import UNPOOLED_NAME
from bayes_core.errors import InputError
from bayes_core.formatting import format_count, format_number
from bayes_core.formula.cases import Cases, as_columns, parse_case_numbers
from bayes_core.formula.column_coding import validate_domain
from bayes_core.formula.contrast_rows import build_difference_row, validate_baseline_columns
from bayes_core.formula.design import validate_magnitude
from bayes_core.io.dataframe_interchange import as_pandas
from bayes_core.model_selection.conjugate_likelihood import ConjugateMarginalLikelihood
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.priors.hyperparameter_limits import get_variance_prior_error, get_variance_ratio_error
from bayes_core.priors.prior_base import SubjectivePrior, initialize_fields
from bayes_core.rich_display import Block
from bayes_core.tunable_parameter import Setter, TunableParameter


@dataclass(frozen=True, init=False, eq=False, repr=False)
class PseudoObservations(SubjectivePrior):
    """A conjugate prior stated as guesses of the mean response at chosen cases.

    Guess i says that the mean response at the case x̃ᵢ is about ỹᵢ:

        ỹᵢ ~ N(x̃ᵢ'β, dᵢσ²)        1/σ² ~ Gamma(a, rate b)

    The prior is flat in every direction of β that no case determines, so with no cases and a = b = 0 it is
    the noninformative prior. Instances are immutable; `replace` returns a modified copy.

    Parameters
    ----------
    cases : DataFrame or dict
        One row per guess, with the predictors and, under the response's name, the guessed value. All values
        are in their original units.
    d : float or array_like, default 1.0
        The variance of each guess as a multiple of σ², as one number or one per guess. A guess has the
        weight of 1/d rows of data, so a larger `d` is weaker.
    a, b : float, default 0.0
        The shape and rate of the gamma prior on the precision 1/σ². Both must be positive, or both zero
        for the reference prior p(σ²) ∝ 1/σ².
    numbers : sequence of int, optional
        The number by which messages refer to each guess. The default is 1, 2, ….
    baselines : list of (dict or None), optional
        The baseline case of each guess, or None. A guess with a baseline is about the difference from it, or
        under a log response the ratio to it. A predictor that the baseline omits has the same value as in the
        case, and if it then cancels, it may be None in the case.
    stated_ranges : dict, optional
        The (low, high, probability) of the range to which a guess's `d` was fitted, by the guess's index.
        `review` uses it, and it has no effect on the posterior.

    Attributes
    ----------
    columns : mapping of str to ndarray
        The read-only columns of `cases`.
    d, a, b, numbers, baselines, stated_ranges
        The validated parameters. `d`, `numbers` and `baselines` have one entry per guess.

    Raises
    ------
    InputError
        If there are too many guesses, if `d`, `a` or `b` is out of range, or if `d` or `baselines` does not
        have one entry per guess.
    """

    columns: Mapping[str, Array]
    d: Array
    a: float
    b: float
    numbers: tuple[int, ...]
    baselines: tuple[Mapping[str, Any] | None, ...]
    stated_ranges: Mapping[int, tuple[float, float, float]]

    def __init__(
        self,
        cases: Cases,
        d: ArrayLike = 1.0,
        a: float = 0.0,
        b: float = 0.0,
        numbers: Sequence[int] = (),
        baselines: Sequence[Mapping[str, Any] | None] | None = None,
        *,
        stated_ranges: Mapping[int, tuple[float, float, float]] = frozendict(),
    ) -> None:
        columns, guess_count = as_columns(cases)
        if guess_count > limits.MAX_GUESSES:
            raise InputError(f"There are {guess_count:,} guesses, past the limit of {limits.MAX_GUESSES:,}.")
        numbers = tuple(numbers or range(1, guess_count + 1))
        try:
            variance_ratios = np.broadcast_to(np.array(d, dtype=float), guess_count)
        except TypeError, ValueError:
            raise InputError(f"d must be one number, or one for each of the {guess_count} guesses.") from None
        for label, variance_ratio in zip(numbers, variance_ratios, strict=True):
            if error_message := get_variance_ratio_error(variance_ratio):
                raise InputError(f"Guess {label}: {error_message}", guess=label - 1)
        if error_message := get_variance_prior_error(a, b):
            raise InputError(error_message)
        initialize_fields(
            self,
            columns=frozendict({name: set_read_only(values) for name, values in columns.items()}),
            d=set_read_only(variance_ratios.copy()),
            a=float(a),
            b=float(b),
            numbers=numbers,
            baselines=_validate_baselines(baselines, guess_count),
            stated_ranges=frozendict(stated_ranges),
        )

    @property
    def guess_count(self) -> int:
        """The number of guesses."""
        return len(self.numbers)

    @property
    def cases(self) -> pd.DataFrame:
        """A copy of the cases and their guesses, as a DataFrame."""
        return pd.DataFrame(dict(self.columns)).infer_objects()

    @cached_property
    def is_difference(self) -> Array:
        """The boolean mask of the guesses that have a baseline."""
        return set_read_only(np.array([baseline is not None for baseline in self.baselines], dtype=bool))

    @property
    def effective_sample_size(self) -> float:
        """The total weight of the guesses in rows of data, Σ 1/dᵢ."""
        return float((1 / self.d).sum())

    def replace(self, d: ArrayLike | None = None, a: float | None = None, b: float | None = None) -> Self:
        """Return a copy with any of `d`, `a` and `b` changed.

        The copy does not retain the stated ranges, which `review` checks for asymmetry.

        Parameters
        ----------
        d : float or array_like, optional
            The new variance ratios, as one number or one per guess.
        a, b : float, optional
            The new shape and rate of the gamma prior on 1/σ².

        Returns
        -------
        PseudoObservations
            The modified copy.

        Raises
        ------
        InputError
            If a new value is invalid.
        """
        d = self.d if d is None else d
        a = self.a if a is None else a
        b = self.b if b is None else b
        return type(self)(self.columns, d, a, b, self.numbers, self.baselines)

    def with_stated_ranges(self, ranges: Mapping[int, tuple[float, float, float] | None]) -> Self:
        """Return a copy whose `stated_ranges`, which `review` uses, are the `ranges` that are not None."""
        stated_ranges = {index: stated_range for index, stated_range in ranges.items() if stated_range}
        return type(self)(
            self.columns, self.d, self.a, self.b, self.numbers, self.baselines, stated_ranges=stated_ranges
        )

    def with_effective_sample_size(self, sample_size: float | None) -> Self:
        """Return a copy with every `d` multiplied by one factor, so that Σ 1/dᵢ is `sample_size`.

        Each `d` is then clipped to its allowed range.

        Parameters
        ----------
        sample_size : float or None
            The total weight of the guesses, in rows. None or 0 keeps the current weight.

        Returns
        -------
        PseudoObservations
            The rescaled copy.
        """
        scaled_d = self.d * self.effective_sample_size / (sample_size or self.effective_sample_size)
        return self.replace(d=np.clip(scaled_d, limits.MIN_D, limits.MAX_D))

    @property
    def is_informative(self) -> bool:
        return bool(self.guess_count or self.a)

    @property
    def states_residual_variance(self) -> bool:
        """Whether b/a is an estimate of σ² that the data could contradict."""
        return bool(self.a)

    def encode_members(self, data: Predictors) -> dict[str, EncodedPrior]:
        return {UNPOOLED_NAME: self.encode(data)}

    def can_compare_models(self, data: Predictors) -> bool:
        return not self.encode(data).null_space.size

    def build_marginal_likelihood(self, data: Regression, free_intercept: bool = False) -> MarginalLikelihood:
        return ConjugateMarginalLikelihood(data, self.encode(data), free_intercept)

    def get_parameters(self, data: Predictors) -> dict[str, TunableParameter[Self]]:
        parameters: list[TunableParameter[Self]] = []
        if self.guess_count:
            parameters.append(
                build_sample_size_parameter(
                    data, self.effective_sample_size, type(self).with_effective_sample_size
                )
            )
        if self.a:
            low, high = self.b / 1e3, self.b * 1e3 * max(data.n / 30, 1)
            parameters.append(build_a_parameter(data, self.a, lambda prior, a: prior.replace(a=a)))
            parameters.append(
                TunableParameter(
                    "b", self.b, low, high, lambda prior, b: prior.replace(b=b), is_log_scale=True
                )
            )
        return {parameter.name: parameter for parameter in parameters}

    def encode(self, data: Predictors) -> EncodedPrior:
        """Return the prior in the standardised coordinates of `data`.

        Raises InputError if a case does not match the formula.
        """
        # The result is cached because the prior, the posterior and the model search all need it.
        if (encoded_prior := self._encodings.get(data)) is None:
            guess_indices = np.array(self.numbers, dtype=int) - 1
            encoded_prior = self._encodings[data] = EncodedPrior.from_rows(
                *self._standardize_guesses(data), self.d, self.a, self.b, guess_indices
            )
        return encoded_prior

    @cached_property
    def _encodings(self) -> WeakKeyDictionary[Predictors, EncodedPrior]:
        return WeakKeyDictionary()

    def build_design_rows(self, data: Predictors) -> Array:
        """Build the design row of each case, minus that of its baseline if it has one."""
        design = data.design
        is_absolute = ~self.is_difference
        rows = np.empty((self.guess_count, design.width))
        labels = np.array(self.numbers)
        if is_absolute.any():
            rows[is_absolute] = design.encode_columns(
                {name: values[is_absolute] for name, values in self.columns.items()},
                labels[is_absolute],
                "guess",
            )
        for i in np.flatnonzero(self.is_difference):
            case = {name: values[i] for name, values in self.columns.items()}
            baseline = self.baselines[i] or {}
            validate_baseline_columns(design, case, baseline)
            rows[i] = build_difference_row(design, case, baseline, labels[i], "guess")
            if not rows[i, : len(design.names)].any():
                raise InputError(
                    f"Guess {labels[i]} has a case that the model cannot tell from its baseline. Change one.",
                    guess=self.numbers[i] - 1,
                )
        return rows

    def to_model_scale(self, data: Predictors, values: Array) -> Array:
        """Transform `values` from the response's original units to the model's scale.

        The last axis of `values` has one entry per guess. A batch of frames adds a leading axis.
        """
        response = data.response
        transformed = np.empty(values.shape)
        if response.function == "sqrt" and self.is_difference.any():
            label = self.numbers[int(self.is_difference.argmax())]
            raise InputError(
                f"Guess {label} is about a difference, which has no fixed size under {response.name}. "
                "Give a separate guess for each of the two cases instead.",
                guess=label - 1,
            )
        for transform, mask in (
            (response, ~self.is_difference),
            (response.difference_transform, self.is_difference),
        ):
            min_values = np.atleast_2d(values)[:, mask].min(axis=0)
            labels = np.array(self.numbers)[mask]
            validate_domain(
                transform.name,
                transform.is_defined(min_values),
                {response.column: min_values},
                "guess",
                labels,
            )
            transformed[..., mask] = transform.apply(values[..., mask])
        transformed[..., ~self.is_difference] = data.family.link.apply(transformed[..., ~self.is_difference])
        validate_magnitude(transformed.reshape(-1, 1), [response.column])
        return transformed

    def to_original_units(self, data: Predictors, values: Array) -> Array:
        """Transform `values`, one per guess, back to original units. This inverts `to_model_scale`."""
        return np.where(
            self.is_difference,
            data.response.difference_transform.invert(values),
            data.response.invert(data.family.link.invert(values)),
        )

    def _standardize_guesses(self, data: Predictors) -> tuple[Array, Array]:
        if self.guess_count == 0:
            return np.empty((0, len(data.design.names))), np.empty(0)
        response = data.response
        if response.column not in self.columns:
            raise InputError(
                f"The cases need a column '{response.column}' that holds the guesses.", [response.column]
            )
        values = self.to_model_scale(
            data, parse_case_numbers(response.column, self.columns[response.column], "guess", self.numbers)
        )
        rows, offset = data.qr.standardize_contrasts(self.build_design_rows(data))
        if (distant_indices := np.argwhere(np.abs(rows) > limits.MAX_CASE_DISTANCE)).size:
            guess_index, column_index = distant_indices[0]
            label = self.numbers[guess_index]
            name = data.design.names[column_index]
            raise InputError(
                f"Guess {label} has a '{name}' that is over {limits.MAX_CASE_DISTANCE:g} standard deviations "
                "from the data. Check its units.",
                [name],
                guess=label - 1,
            )
        return rows, values - offset

    @cached_property
    def _equality_key(self) -> tuple[Any, ...]:
        cases = tuple((name, tuple(values.tolist())) for name, values in self.columns.items())
        baselines = tuple(baseline and tuple(baseline.items()) for baseline in self.baselines)
        return cases, self.d.tobytes(), self.a, self.b, self.numbers, baselines

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._equality_key == other._equality_key

    def __hash__(self) -> int:
        return hash(self._equality_key)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self.columns), self.d, self.a, self.b, self.numbers, self.baselines)

    def describe(self) -> str:
        guesses = format_count(self.guess_count, "guess", "guesses")
        rows = format_count(self.effective_sample_size, "row")
        return f"{guesses} worth {rows}; a = {format_number(self.a)}, b = {format_number(self.b)}"

    def describe_method(self) -> str:
        return (
            "The prior is a set of pseudo-observations: each says that the mean response at its case, or its "
            "difference from that at a baseline, is about its guess, with variance dσ², and the precision "
            "1/σ² is Gamma(a, rate b), or has the reference prior if a = b = 0."
        )

    def generate_code(self, target: str, data_variable: str) -> list[str]:
        columns = {name: column.tolist() for name, column in self.columns.items()}
        arguments = f"d={self.d.tolist()!r}, a={self.a!r}, b={self.b!r}"
        if any(self.baselines):
            baselines = [None if baseline is None else dict(baseline) for baseline in self.baselines]
            arguments += f", baselines={baselines!r}"
        return [
            f"cases = {pprint.pformat(columns, indent=4, width=100, sort_dicts=False, compact=True)}",
            f"{target} = bc.PseudoObservations(cases, {arguments})",
        ]

    def _build_repr_blocks(self) -> list[Block]:
        if not self.guess_count:
            return [self.describe()]
        columns: list[pd.DataFrame | pd.Series] = [self.cases, pd.Series(self.d, name="d")]
        if any(self.baselines):
            columns.append(pd.Series([baseline or "" for baseline in self.baselines], name="baseline"))
        return [self.describe(), pd.concat(columns, axis=1).set_axis(list(self.numbers))]


def _validate_baselines(baselines: Any, guess_count: int) -> tuple[Mapping[str, Any] | None, ...]:
    if baselines is None:
        return (None,) * guess_count
    if isinstance(baselines := as_pandas(baselines), pd.DataFrame):
        baselines = [row.dropna().to_dict() or None for _, row in baselines.astype(object).iterrows()]
    is_list = isinstance(baselines, list | tuple) and all(
        isinstance(baseline, Mapping | None) for baseline in baselines
    )
    if not is_list or len(baselines) != guess_count:
        raise InputError(
            f"The baselines must be a list with a dict or None for each of the {guess_count} guesses."
        )
    if not all(np.ndim(value) == 0 for baseline in baselines for value in (baseline or {}).values()):
        raise InputError('A baseline has one value for each predictor that it gives, as in {"dose": 10}.')
    return tuple(None if baseline is None else frozendict(baseline) for baseline in baselines)


def build_sample_size_parameter[Holder](
    data: Predictors, effective_sample_size: float | None, setter: Setter[Holder]
) -> TunableParameter[Holder]:
    """Build the tunable parameter "weight", which is the guesses' effective sample size."""
    return TunableParameter("weight", effective_sample_size, 0.001, 300.0 * data.n, setter, is_log_scale=True)


def build_a_parameter[Holder](
    data: Predictors, a: float | None, setter: Setter[Holder]
) -> TunableParameter[Holder]:
    """Build the tunable parameter "a", which is the shape of the gamma prior on 1/σ²."""
    return TunableParameter("a", a, 0.01, min(10.0 * data.n, limits.MAX_A), setter, is_log_scale=True)
