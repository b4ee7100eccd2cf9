"""These views plot the response along a predictor and at chosen cases, always in its original units."""

from collections.abc import Sequence

import numpy as np

import bayes_core as bc
from bayes_core.app_api import (
    ParameterDistribution,
    Predictive,
    PredictorGrid,
    ScenarioBatch,
    format_interval,
    format_list,
    format_number,
)
from bayes_ui.charts.axes import Axis, Plot, build_plot, compute_subplot_boxes
from bayes_ui.charts.chart_values import Array, PerFrame, format_elementwise, format_per_frame
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import Intervals, build_interval_chart
from bayes_ui.views.posterior_views import format_credible_level


def build_x_axis(grid: PredictorGrid) -> Axis:
    """Build the categorical, date or numeric axis of the grid's predictor."""
    if levels := grid.data.design.levels.get(grid.predictor):
        return Axis.from_levels(levels, grid.predictor)
    return Axis.from_values(
        grid.values, title=grid.predictor, padding=0, dates=grid.predictor in grid.data.design.date_columns
    )


def to_axis_values(axis: Axis, values: Array) -> Array:
    """Convert `values` to coordinates on `axis`, where a category's coordinate is its index."""
    if not axis.levels:
        return values.astype(float)
    return np.array([axis.levels.index(value) for value in values], dtype=float)


def draw_bands(
    panel: Plot, x: Array, intervals: Array, style: str, with_prediction_interval: bool = True
) -> None:
    """Draw the result of `compute_intervals` as bands, or as boxes on a categorical axis.

    No interval is drawn where the distribution is improper.
    """
    _, lower, upper, *new_limits = np.where(np.isfinite(intervals[2]), intervals, np.nan)
    if panel.x.levels:
        if with_prediction_interval:
            panel.draw_segments((x, x), (new_limits[0], new_limits[1]), f"{style} wide")
        panel.draw_segments((x - 0.04, x + 0.04), (lower, upper), f"{style} box", "box")
        panel.draw_segments((x - 0.09, x + 0.09), (intervals[0], intervals[0]), style)
        return
    if with_prediction_interval:
        panel.draw_band(x, new_limits[0], new_limits[1], f"{style} wide")
    panel.draw_band(x, lower, upper, style)
    panel.draw_line(x, intervals[0], style)


def compute_guess_points(
    grid: PredictorGrid, belief: ParameterDistribution, batch: ScenarioBatch
) -> tuple[Array, Array]:
    """Return x and y of the guesses that have no baseline, adjusted to the grid's fixed predictor values."""
    is_case = ~batch.first.elicited_prior.is_difference
    if not is_case.any():
        return np.empty(0), np.empty(0)
    return batch.guess_cases[grid.predictor], grid.adjust_responses(
        belief, batch.guess_cases, batch.guess_values[..., is_case]
    )


def get_case_guess_values(scenario: bc.Scenario) -> list[float]:
    """Return the values of the guesses that are about a single case and not a difference."""
    return [guess.value for guess in scenario.guesses if guess.value is not None and guess.baseline is None]


def format_fixed_predictors(grid: PredictorGrid) -> str:
    """Format the grid's fixed predictor values as a clause starting with ", at", or "" if there are none."""
    assignments = [
        f"{name} {value if isinstance(value, str) else format_number(value)}"
        for name, value in grid.fixed_values.items()
    ]
    return f", at {format_list(assignments, 3)}" if assignments else ""


_LAYERS = ("band", "box", "dots", "line", "rule", "point", "text")


def build_prior_effect_figure(grid: PredictorGrid, batch: ScenarioBatch, reference: ScenarioBatch) -> Figure:
    """Plot the response that the active judgements imply along `grid`, without reading any response."""

    def evaluate_prior(scenario_batch: ScenarioBatch) -> tuple[Array, tuple[Array, Array]]:
        belief = scenario_batch.elicited_distribution
        return belief.compute_intervals(grid.design_rows, 0.9), compute_guess_points(
            grid, belief, scenario_batch
        )

    intervals, guesses = evaluate_prior(batch)
    reference_intervals, reference_guesses = evaluate_prior(reference)
    name = grid.data.response.column
    x = build_x_axis(grid)
    guess_values = get_case_guess_values(reference.first)
    y = Axis.from_values(
        reference_intervals[0],
        reference_intervals[3:, reference_intervals[4] < 1e290],
        reference_guesses[1],
        guess_values,
        title=name,
        padding=0.12,
    )
    legend = [("prior", "Average, and guesses"), ("prior wide", "Single values")]
    panel = build_plot("What the prior implies", x, y, *_LAYERS, legend=legend)
    draw_bands(panel, to_axis_values(x, grid.values), intervals, "prior")
    panel.draw_points(to_axis_values(x, guesses[0]), guesses[1], "prior")
    if np.isnan(intervals[0]).all():
        panel.figure.add_text(0.5, 0.5, "Nothing is implied yet: the prior needs more guesses.", "centre")
        panel.figure.caption = f"This will show what your answers imply for {name} along {grid.predictor}."
        return panel.figure

    def describe_trend(means: Array) -> str:
        if not np.isfinite(means).all():
            return f"So far, the guesses imply the average {name} at only some values of"
        if x.levels:
            return f"The average {name} ranges from {format_interval(means.min(), means.max())} over"
        return f"The average {name} runs from {format_interval(means[0], means[-1])} along"

    band_note = "Bands hold 90%." if batch.first.a else "Bands appear once the scatter is stated."
    shift_note = " Guesses are shifted to those values." if grid.fixed_values else ""
    panel.figure.caption = (
        format_per_frame(describe_trend, intervals[0])
        + f" {grid.predictor}{format_fixed_predictors(grid)}. {band_note}{shift_note}"
    )
    return panel.figure


def build_effect_figure(
    grid: PredictorGrid, batch: ScenarioBatch, reference: ScenarioBatch, distribution: Predictive
) -> Figure:
    """Plot the data, the guesses, the prior and `distribution` along `grid`.

    `distribution` is the posterior or an average over models.
    """
    data = grid.data
    scenario = reference.first
    x = build_x_axis(grid)
    intervals = distribution.compute_intervals(grid.design_rows, batch.level)
    observations = grid.sample_adjusted_observations(reference.posterior)
    guesses = (
        compute_guess_points(grid, reference.posterior, reference)
        if scenario.uses_selected_judgements
        else (np.empty(0), np.empty(0))
    )
    reference_intervals = (
        intervals if batch is reference else distribution.compute_intervals(grid.design_rows, reference.level)
    )
    max_magnitude = 3 * np.abs(observations[1]).max()
    y = Axis.from_values(
        observations[1],
        reference_intervals[:3],
        np.clip(reference_intervals[3:], -max_magnitude, max_magnitude),
        title=data.response.column,
    )
    legend = [("posterior", "Average"), ("posterior wide", "New row"), ("rows", "Data")]
    if scenario.prior and scenario.prior.is_informative:
        legend.append(("prior", "Prior"))
    panel = build_plot(f"Effect of {grid.predictor}", x, y, *_LAYERS, legend=legend)
    x_values = to_axis_values(x, grid.values)
    if not x.levels:
        low, _, high = data.ranges[grid.predictor]
        for x_range in ((x.low, low), (high, x.high)):
            panel.draw_segments(x_range, (y.low, y.high), "outside", "box")
    prior = reference.prior_distribution
    offset = 0.25 if x.levels else 0.0
    draw_bands(
        panel,
        x_values - offset,
        prior.compute_intervals(grid.design_rows, batch.level),
        "prior",
        with_prediction_interval=False,
    )
    draw_bands(panel, x_values + offset, intervals, "posterior")
    jitter = compute_jitter(len(observations[0])) if x.levels else 0.0
    panel.draw_points(to_axis_values(x, observations[0]) + jitter, observations[1], "rows", layer="dots")
    panel.draw_points(to_axis_values(x, guesses[0]) - offset, guesses[1], "prior")
    averaging_label = "model-averaged " if isinstance(distribution, bc.ModelComparison) else ""
    panel.figure.caption = format_elementwise(format_credible_level, batch.level) + (
        f" {averaging_label}bands "
        f"for {data.response.column} along {grid.predictor}{format_fixed_predictors(grid)}"
        + (", with the points shifted to those values" if grid.fixed_values else "")
        + "."
        + ("" if x.levels else " Grey ends are extrapolation.")
        + (f" {len(observations[0])} of {data.n:,} rows are drawn." if len(observations[0]) < data.n else "")
    )
    return panel.figure


def compute_jitter(point_count: int) -> Array:
    """Compute deterministic offsets within ±0.125, evenly spread by the golden ratio."""
    return np.asarray((np.arange(point_count) * 0.618 % 1 - 0.5) * 0.25)


def build_case_interval_figure(
    names: Sequence[str], intervals: Array, axis: Axis, style: str, threshold: PerFrame = None
) -> Figure:
    """Build a chart of each case's credible interval for the mean and its prediction interval."""
    estimate, lower, upper, new_lower, new_upper = intervals
    series = [
        Intervals(f"{style} wide", "A single new value", estimate, new_lower, new_upper),
        Intervals(style, "The average", estimate, lower, upper),
    ]
    return build_interval_chart("Predictions", names, [axis] * len(names), series, threshold)


def build_scatter_figure(data: bc.Regression, predictors: Sequence[str]) -> Figure:
    """Plot the response against each of `predictors`, for a sample of the rows if there are many."""
    row_indices = data.sample_row_indices(450)
    cases = data.get_cases(row_indices)
    y = data.variables[data.response.column, False][row_indices]
    figure = Figure(
        "The response against each predictor", ("grid", "point", "label"), 380, (1.9, 1.2, 3.1, 3.6)
    )
    for i, (name, box) in enumerate(
        zip(predictors, compute_subplot_boxes(len(predictors), 2, (0.13, 0.16)), strict=True)
    ):
        levels = data.design.levels.get(name)
        is_date = name in data.design.date_columns
        x = (
            Axis.from_levels(levels, name)
            if levels
            else Axis.from_values(cases[name], title=name, dates=is_date)
        )
        y_axis = Axis.from_values(y, title="" if i else data.response.column)
        panel = Plot(figure, x, y_axis, box).draw_axes(3, 4)
        jitter = 2 * compute_jitter(len(row_indices)) if levels else 0.0
        panel.draw_points(to_axis_values(x, cases[name]) + jitter, y, "rows")
    figure.caption = "Look for curves, which call for a transform, and for rows far from the rest."
    if len(row_indices) < data.n:
        figure.caption += f" These are {len(row_indices)} of the {data.n:,} rows."
    return figure
