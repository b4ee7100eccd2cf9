"""Grids of cases along one predictor, with the other predictors fixed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Predictors
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.tolerances import RELATIVE_TOLERANCE


def build_typical_case(data: Predictors) -> dict[str, float | str]:
    """Return the case with numeric predictors at their lower medians, and categorical ones at their modes."""
    case: dict[str, float | str] = {}
    for name in data.design.predictors:
        if name in data.design.levels:
            case[name] = data.design.levels[name][int(np.bincount(data.variables[name, True]).argmax())]
        else:
            case[name] = data.design.to_case_value(name, data.ranges[name][1])
    return case


@dataclass(frozen=True)
class PredictorGrid:
    """Cases that differ only in one predictor, as `path_along` returns them.

    Attributes
    ----------
    data : Predictors
        The formula and the rows.
    predictor : str
        The name of the predictor that varies.
    fixed_values : dict
        The value of each other predictor.
    values : ndarray
        The grid of values of `predictor`.
    """

    data: Predictors
    predictor: str
    fixed_values: dict[str, float | str]
    values: Array

    def cases(self, values: Array | None = None) -> dict[str, Array]:
        """Return the grid's cases, in the form that `predict` takes.

        Parameters
        ----------
        values : ndarray, optional
            The values of the predictor. The default is the grid's own `values`.

        Returns
        -------
        dict of str to ndarray
            One column per predictor.
        """
        values = self.values if values is None else values
        fixed_columns = {
            name: np.full(len(values), value, object if isinstance(value, str) else float)
            for name, value in self.fixed_values.items()
        }
        return fixed_columns | {self.predictor: values}

    @cached_property
    def design_rows(self) -> Array:
        """The design rows of the grid's cases."""
        return self.data.design.encode(self.cases())

    def compute_mean_shifts(
        self,
        distribution: ParameterDistribution,
        cases: dict[str, Array],
        overrides: dict[str, Array] | None = None,
    ) -> Array:
        """Return the change in the estimated linear predictor when `cases` take `fixed_values`.

        The columns in `overrides` take precedence over `fixed_values`.
        """
        design = self.data.design
        shifted_cases = self.cases(cases[self.predictor]) | (overrides or {})
        # A case is not shifted if that would make a term of several predictors undefined.
        if not (is_defined := design.is_defined(shifted_cases)).all():
            shifted_cases = {
                name: np.where(is_defined, values, cases[name]) for name, values in shifted_cases.items()
            }
        return distribution.compute_contrast_moments(design.encode(shifted_cases) - design.encode(cases))[0]

    def adjust_responses(
        self, distribution: ParameterDistribution, cases: dict[str, Array], responses: Array
    ) -> Array:
        """Return the raw `responses` at `cases`, adjusted to `fixed_values` of the other predictors."""
        response = self.data.response
        return response.invert(
            response.apply(responses.astype(float)) + self.compute_mean_shifts(distribution, cases)
        )

    def sample_adjusted_observations(
        self, distribution: ParameterDistribution, max_rows: int = 400
    ) -> tuple[Array, Array]:
        """Return the predictor's values and the adjusted responses, for at most `max_rows` data rows."""
        row_indices = self.data.sample_row_indices(max_rows)
        cases = self.data.get_cases(row_indices)
        responses = self.data.variables[self.data.response.column, False][row_indices]
        return cases[self.predictor], self.adjust_responses(distribution, cases, responses)


def path_along(data: Predictors, predictor: str, margin: float = 0.0, points: int = 41) -> PredictorGrid:
    """Build a grid of cases along one predictor, with the others at their medians or modes.

    Parameters
    ----------
    data : Predictors or Regression
        The formula and the rows.
    predictor : str
        The name of the predictor to vary. A categorical one takes each of its levels.
    margin : float
        The fraction of a numeric predictor's range by which to extend the grid beyond each end.
    points : int
        The number of equally spaced values of a numeric predictor. Values at which a transform is undefined
        are then omitted.

    Returns
    -------
    PredictorGrid
        The grid. Its `values` are the predictor's, and its `cases()` can be passed to `predict`.

    Raises
    ------
    InputError
        If `predictor` is not in the formula, or the model is undefined at every value.
    """
    fixed_values = build_typical_case(data)
    if fixed_values.pop(predictor, None) is None:
        raise InputError(
            f"{format_quoted_list([predictor])} is not a predictor. "
            f"Choose {format_quoted_list(data.design.predictors, conjunction='or')}."
        )
    if predictor in data.design.levels:
        return PredictorGrid(
            data, predictor, fixed_values, np.array(data.design.levels[predictor], dtype=object)
        )
    low, _, high = data.ranges[predictor]
    values = build_grid_values(data, predictor, [fixed_values], (low, high), margin, points)
    return PredictorGrid(data, predictor, fixed_values, values)


def build_grid_values(
    data: Predictors,
    predictor: str,
    fixed_cases: list[dict[str, float | str]],
    bounds: tuple[float, float],
    margin: float,
    point_count: int,
) -> Array:
    """Return equally spaced values over `bounds`, extended by the fraction `margin` at each end.

    Values are kept only where the terms of `predictor` are defined for all `fixed_cases`.
    """

    def is_in_domain(values: Array) -> Array:
        cases = ({**fixed_values, predictor: values} for fixed_values in fixed_cases)
        return np.asarray(np.logical_and.reduce([data.design.is_defined(case, predictor) for case in cases]))

    low, high = bounds
    padding = margin * (high - low)
    is_bounded_at_zero = low >= 0 and not is_in_domain(np.array([0, -RELATIVE_TOLERANCE * high])).all()
    start = max(low - padding, low / 2) if is_bounded_at_zero else low - padding
    values = np.linspace(start, high + padding, point_count)
    if not (is_defined := is_in_domain(values)).any():
        raise InputError(
            f"The model is not defined along {format_quoted_list([predictor])} "
            "with the other predictors at these values."
        )
    return np.asarray(values[is_defined])
