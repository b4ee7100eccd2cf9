"""Positions the data and the guesses along one predictor, and converts pointer input there to edits."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from bayes_core.array_utils import Array, PerFrame
from bayes_core.data.model_frame import Predictors
from bayes_core.elicitation.calibration import get_t_critical_value
from bayes_core.elicitation.candidate_cases import compute_central_case
from bayes_core.elicitation.suggested_comparisons import get_group_levels
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.errors import InputError
from bayes_core.formatting import choose_round_step, round_to_step
from bayes_core.formula.cases import Case
from bayes_core.interactive.scenario_batch import ScenarioBatch
from bayes_core.interactive.scenario_parameters import compute_response_range
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.posterior.predictor_grid import PredictorGrid, build_grid_values
from bayes_core.posterior.question_encoding import find_changed_predictors
from bayes_core.scenario.edits import interview, prior_edits
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.expert_judgements import Guess

MAX_GROUPS = 6
_GRID_POINT_COUNT = 15
# To include a guess, the x axis extends beyond the data's range by at most this multiple of that range.
_MAX_GUESS_DISTANCE = 2

Value = float | str


@dataclass(frozen=True)
class _PlotSample:
    """The sampled rows and summaries that every plot of the same data shares."""

    row_indices: Array
    cases: dict[str, Array]
    grouping_levels: dict[str, list[Value]]
    central_case: dict[str, Value]


_sample_cache: WeakKeyDictionary[Predictors, _PlotSample] = WeakKeyDictionary()


def _get_plot_sample(data: Predictors) -> _PlotSample:
    if data not in _sample_cache:
        row_indices = data.sample_row_indices(PartialResidualPlot.MAX_ROWS)
        cases = data.get_cases(row_indices)
        _sample_cache[data] = _PlotSample(
            row_indices, cases, _find_grouping_levels(data), compute_central_case(data)
        )
    return _sample_cache[data]


@dataclass(frozen=True)
class PlotPoints:
    """The horizontal positions, groups and vertical adjustments of a set of points.

    `group_indices` are zero-based. `shifts`, on the model's scale, adjust each point to the plot's
    `fixed_values`.
    """

    x: Array
    group_indices: Array
    shifts: Array


class PartialResidualPlot:
    """The geometry of a plot along `x_predictor`, with a curve for each of `groups` of `group_predictor`.

    The other predictors are held at `fixed_values`. Rows and guesses are adjusted to those values with the
    slopes of the noninformative posterior. That makes the rows partial residuals, and keeps both from moving
    when the prior changes.
    """

    MAX_ROWS = 400

    def __init__(self, batch: ScenarioBatch) -> None:
        self.batch, self.scenario, self.data = batch, batch.first, batch.data
        settings = self.scenario.picture
        predictors = self.data.design.predictors
        self._sample = _get_plot_sample(self.data)
        grouping_levels = self._sample.grouping_levels
        numeric = (
            name for name in predictors if name not in grouping_levels and name not in self.data.design.levels
        )
        self.x_predictor = settings.along if settings.along in predictors else next(numeric, predictors[0])
        self.grouping_candidates = [name for name in grouping_levels if name != self.x_predictor]
        self.group_predictor = (
            settings.by
            if settings.by in ("", *self.grouping_candidates)
            else next(iter(self.grouping_candidates), "")
        )
        self.groups: list[Value] = grouping_levels[self.group_predictor] if self.group_predictor else [""]
        missing = self.scenario.find_missing_predictors(settings.held)
        specified = {
            name: value for name, value in settings.held.items() if value is not None and name not in missing
        }
        self.fixed_values = {
            name: specified.get(name, self._sample.central_case[name])
            for name in predictors
            if name not in (self.x_predictor, self.group_predictor)
        }

    @cached_property
    def guess_indices(self) -> list[int]:
        """The indices of the guesses in use, except differences in a predictor that is held fixed."""
        used_indices = self.scenario.used_indices if self.scenario.uses_selected_judgements else ()
        return [
            i
            for i in used_indices
            if {self.x_predictor, self.group_predictor}.issuperset(
                self._get_baseline_changes(self.scenario.guesses[i])
            )
        ]

    def _get_baseline_changes(self, guess: Guess) -> Case:
        baseline = guess.baseline or {}
        return {
            name: baseline[name] for name in find_changed_predictors(self.data.design, guess.case, baseline)
        }

    @cached_property
    def _guess_cases(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """The drawn guesses' cases and baselines, with predictors that cancel in a difference held fixed."""
        design = self.data.design
        cases, baselines = [], []
        for guess in (self.scenario.guesses[i] for i in self.guess_indices):
            case = guess.case
            changes = self._get_baseline_changes(guess)
            if changes:
                required_names = design.find_required_predictors(changes)
                specified_names = set(case) - set(design.find_missing_predictors(case))
                retained_names = {self.x_predictor, self.group_predictor, *required_names} & specified_names
                case = {**self.reference_case, **{name: case[name] for name in retained_names}}
            cases.append(case)
            baselines.append(case | changes)
        return design.to_plot_columns(cases), design.to_plot_columns(baselines)

    @cached_property
    def grids(self) -> list[PredictorGrid]:
        """One grid of `x_predictor` per group, covering the range of the data and of nearby guesses."""
        if levels := self.data.design.levels.get(self.x_predictor):
            values = np.array(levels, dtype=object)
        else:
            low, _, high = self.data.ranges[self.x_predictor]
            guess_x = np.concatenate([cases[self.x_predictor] for cases in self._guess_cases])
            guess_x = guess_x[
                np.abs(guess_x - (low + high) / 2) <= (_MAX_GUESS_DISTANCE + 0.5) * (high - low)
            ]
            bounds = guess_x.min(initial=low), guess_x.max(initial=high)
            values = build_grid_values(
                self.data,
                self.x_predictor,
                list(map(self._get_group_case, self.groups)),
                bounds,
                0.06,
                _GRID_POINT_COUNT,
            )
        return [
            PredictorGrid(self.data, self.x_predictor, self._get_group_case(group), values)
            for group in self.groups
        ]

    def _get_group_case(self, group: Value) -> dict[str, Value]:
        return self.fixed_values | ({self.group_predictor: group} if self.group_predictor else {})

    @property
    def reference_case(self) -> dict[str, Value]:
        """The case in the first group with a central value of `x_predictor`."""
        return self._get_group_case(self.groups[0]) | {
            self.x_predictor: self._sample.central_case[self.x_predictor]
        }

    @cached_property
    def cases(self) -> dict[str, list[Value]]:
        """The cases of each of `grids` in order, followed by `reference_case`, as columns."""
        grid_cases = [grid.cases() for grid in self.grids]
        return {
            name: [*(value for columns in grid_cases for value in columns[name]), reference_value]
            for name, reference_value in self.reference_case.items()
        }

    @cached_property
    def design_rows(self) -> Array:
        """The design matrix of `cases`."""
        return self.data.design.encode(self.cases)

    @property
    def row_indices(self) -> Array:
        """The table indices of the rows that are drawn."""
        return np.asarray(self.data.row_indices[self._sample.row_indices])

    @property
    def noninformative_posterior(self) -> Belief | None:
        """The posterior from the data alone, or None while the responses are hidden."""
        return None if self.scenario.is_blind else self.batch.noninformative_posterior

    def _compute_points(self, cases: dict[str, Array]) -> PlotPoints:
        x = cases[self.x_predictor]
        values = np.array(self.groups, dtype=object)
        group_indices, shifts = np.zeros(len(x), dtype=int), np.zeros(len(x))
        if self.group_predictor:
            group_indices = (cases[self.group_predictor][:, None] == values).argmax(axis=1)
        group_columns = {self.group_predictor: values[group_indices]} if self.group_predictor else {}
        if len(x) and (
            self.fixed_values
            or (
                self.group_predictor
                and (group_columns[self.group_predictor] != cases[self.group_predictor]).any()
            )
        ):
            shifts = np.nan_to_num(
                self.grids[0].compute_mean_shifts(self._adjustment_distribution, cases, group_columns)
            )
        return PlotPoints(x, group_indices, shifts)

    @property
    def _adjustment_distribution(self) -> ParameterDistribution:
        if self.noninformative_posterior is None:
            return self.batch.prior_distribution
        return (
            self.batch.posterior
            if self.noninformative_posterior.null_space.size
            else self.noninformative_posterior
        )

    @cached_property
    def row_points(self) -> tuple[PlotPoints, Array]:
        """The points and y values of at most `MAX_ROWS` data rows, which requires the responses."""
        points = self._compute_points(self._sample.cases)
        data = self.scenario.regression
        responses = data.variables[data.response.column, False][self._sample.row_indices]
        return points, data.response.invert(data.response.apply(responses) + points.shifts)

    @cached_property
    def guess_points(self) -> PlotPoints:
        """The points of the drawn guesses, where a difference's shift includes its baseline's mean."""
        points = self._compute_points(self._guess_cases[0])
        return replace(points, shifts=points.shifts + self._baseline_means)

    @cached_property
    def is_difference(self) -> Array:
        """Whether each drawn guess has a baseline."""
        return np.array(
            [self.scenario.guesses[i].baseline is not None for i in self.guess_indices], dtype=bool
        )

    @cached_property
    def _baseline_means(self) -> Array:
        """The fitted mean at each baseline on the model's scale, or 0 for a guess with no baseline.

        Where the mean is unidentified, the midpoint of the response's range is used.
        """
        if not self.is_difference.any():
            return np.zeros(len(self.guess_indices))
        means = self._adjustment_distribution.compute_contrast_moments(
            self.data.design.encode(self._guess_cases[1])
        )[0]
        midpoint = self.data.response.apply_scalar(sum(compute_response_range(self.scenario)) / 2)
        return np.where(self.is_difference, np.nan_to_num(means, nan=midpoint), 0)

    @cached_property
    def baseline_points(self) -> tuple[PlotPoints, Array]:
        """The points and y values of the baselines, where y is NaN for a guess with no baseline."""
        if not self.is_difference.any():
            return self.guess_points, np.full(len(self.guess_indices), np.nan)
        points = self._compute_points(self._guess_cases[1])
        return points, np.where(
            self.is_difference, self.data.response.invert(self._baseline_means + points.shifts), np.nan
        )

    def _compute_unit_half_width(self, batch: ScenarioBatch) -> PerFrame:
        """Return half the 90% range of a guess with d = 1, using the data's estimate of σ if a = b = 0."""
        distribution = batch.elicited_distribution
        if distribution.has_proper_variance:
            return get_t_critical_value(distribution.df / 2) * distribution.s**0.5
        posterior = self.noninformative_posterior
        if posterior and posterior.s:
            return get_t_critical_value(math.inf) * math.sqrt(posterior.s)
        return math.nan

    def compute_guess_intervals(self, batch: ScenarioBatch) -> Array:
        """Return the drawn guesses' y values and the ends of their 90% ranges, stacked on the first axis."""
        if not len(self.guess_points.x):
            return np.empty((3, 0))
        # A drag can complete a guess that the plot does not contain yet.
        is_drawn = np.isin(batch.first.used_indices, self.guess_indices)
        response = self.data.response
        centre = batch.transformed_values[..., is_drawn] + self.guess_points.shifts
        half_width = self._compute_unit_half_width(batch) * np.sqrt(batch.encoded_prior.d[..., is_drawn])
        return response.invert(
            np.array(np.broadcast_arrays(centre, centre - half_width, centre + half_width))
        )

    @cached_property
    def _guess_y(self) -> Array:
        return np.asarray(self.compute_guess_intervals(self.batch)[0])

    def _convert_to_guess_value(self, index: int, y: float) -> float:
        response = self.data.response
        point_index = self.guess_indices.index(index)
        if not (self.guess_points.shifts[point_index] or self.is_difference[point_index]):
            return y
        transform = response.get_guess_transform(self.is_difference[point_index])
        return float(transform.invert(response.apply_scalar(y) - self.guess_points.shifts[point_index]))

    def with_guess_at(self, scenario: Scenario, index: int, y: float, step: float) -> Scenario:
        """Return `scenario` with the guess at `index` moved to `y`.

        The value is rounded to `step`, or to three digits for a comparison on a transformed response.
        """
        value = self._convert_to_guess_value(index, y)
        if scenario.guesses[index].baseline is not None and self.data.response.function:
            return prior_edits.with_value(scenario, index, float(f"{value:.3g}"))
        return prior_edits.with_value(scenario, index, self._round_and_validate(value, step))

    def with_interval_end(self, scenario: Scenario, index: int, y: float) -> Scenario:
        """Return `scenario` with the d that puts an end of the 90% range of the guess at `index` at `y`."""
        centre = self.data.response.apply_scalar(float(self._guess_y[self.guess_indices.index(index)]))
        half_width = abs(self.data.response.apply_scalar(y) - centre)
        d = min(half_width / self._compute_unit_half_width(self.batch), 1e100) ** 2
        if error_message := prior_edits.get_variance_ratio_error(d):
            raise InputError(error_message)
        return prior_edits.with_d(scenario, index, float(f"{d:.3g}"))

    def with_new_guess(
        self, scenario: Scenario, group_index: int, x: Value, y: float, step: float
    ) -> Scenario:
        """Return `scenario` with a new guess at (`x`, `y`) in the group at `group_index`.

        Its value is rounded to `step`. It has `fixed_values` for the other predictors, and the d of the last
        guess in use.
        """
        if not isinstance(x, str):
            x = self.data.design.to_case_value(self.x_predictor, round_to_step(x, self._x_step))
        case = self._get_group_case(self.groups[group_index]) | {self.x_predictor: x}
        # Encoding raises InputError if `x` is outside the domain of a transform.
        self.data.design.encode([case])
        d = scenario.guesses[scenario.used_indices[-1]].d if scenario.used_indices else 1.0
        guess = Guess(case={**case}, value=self._round_and_validate(y, step), d=d)
        return interview.update_overlap_adjustment(
            scenario.with_judgements_enabled().with_new_guesses([guess])
        )

    @property
    def _x_step(self) -> float:
        step = choose_round_step((np.ptp(self.grids[0].values) or 1) / 40)
        return max(step, 1) if (self._sample.cases[self.x_predictor] % 1 == 0).all() else step

    def _round_and_validate(self, value: float, step: float) -> float:
        value = round_to_step(value, step)
        if self.data.response.function:
            # This raises InputError if `value` is outside the domain of the response's transform.
            self.data.response.apply_scalar(value)
        return value


def _find_grouping_levels(data: Predictors) -> dict[str, list[Value]]:
    groups = {name: get_group_levels(data, name) for name in data.design.predictors}
    return {name: values for name, values in groups.items() if 0 < len(values) <= MAX_GROUPS}
