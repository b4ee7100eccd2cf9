"""These views plot the data, the guesses and the prior, data-only and posterior fits along one predictor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import bayes_core as bc
from bayes_core.app_api import (
    PartialResidualPlot,
    ScenarioBatch,
    choose_round_step,
    format_interval,
    format_level,
    format_list,
    format_number,
    scenario_parameters,
    truncate_text,
)
from bayes_ui.charts.axes import Axis, Plot
from bayes_ui.charts.chart_values import Array, PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.label_fitting import abbreviate_names
from bayes_ui.charts.styles import CAP_SHAPE
from bayes_ui.views import effect_views
from bayes_ui.views.posterior_views import BELIEF_LABELS, Beliefs, format_credible_level

TITLE = "The data, the guesses and the fitted lines"
_LAYERS = ("grid", "band", "box", "dots", "line", "rule", "point", "label", "text")
# On a categorical axis, each distribution is offset from the category's centre.
_CATEGORY_OFFSETS = {"prior": -0.25, "data": 0.0, "posterior": 0.25}
_PANEL_GAP = 0.035
_DODGE_GAP = 0.022


@dataclass(frozen=True)
class PlotLayout:
    """The axes and background of the plot, which stay fixed while the prior is dragged.

    `previous_y` is the vertical axis that this plot last had, if any.
    """

    plot_data: PartialResidualPlot
    previous_y: Axis | None = None

    @cached_property
    def x(self) -> Axis:
        """The horizontal axis, which all panels share."""
        return effect_views.build_x_axis(self.plot_data.grids[0])

    @cached_property
    def y(self) -> Axis:
        """The vertical axis, which is `previous_y` while that fits, so a released guess does not move."""
        fitted = self._compute_y_axis()
        previous = self.previous_y
        if previous is None or not 0.5 < (previous.high - previous.low) / (fitted.high - fitted.low) < 2:
            return fitted
        positions = previous.normalize(self.plot_data.compute_guess_intervals(self.plot_data.batch)[0])
        return previous if (np.abs(positions - 0.5) < 0.47).all() else fitted

    def _compute_y_axis(self) -> Axis:
        """Compute an axis from the data, or else the guesses, and widen it in steps to cover nearby bands."""
        plot_data, batch = self.plot_data, self.plot_data.batch
        title = self._format_axis_title(plot_data.data.response.column)
        guesses, *range_limits = plot_data.compute_guess_intervals(batch)
        guesses = np.append(guesses, plot_data.baseline_points[1][plot_data.is_difference])
        if plot_data.noninformative_posterior:
            base = Axis.from_values(plot_data.row_points[1], padding=0.15)
        elif len(set(guesses.tolist())) > 1:
            base = Axis.from_values(guesses, padding=0.75)
        else:
            base = Axis.from_values(scenario_parameters.compute_response_range(plot_data.scenario), padding=0)
        step = (base.high - base.low) / 5
        beliefs = (
            (batch.prior_distribution, batch.posterior)
            if plot_data.noninformative_posterior
            else (batch.prior_distribution,)
        )
        intervals = (belief.compute_mean_intervals(plot_data.design_rows, batch.level) for belief in beliefs)
        candidates = np.concatenate([*range_limits, *map(np.ravel, intervals)])
        candidates = candidates[(candidates > base.low - 3 * step) & (candidates < base.high + 3 * step)]
        extent = Axis.from_values(
            [base.low, base.high], candidates, guesses - step / 3, guesses + step / 3, padding=0
        )
        low = base.low - step * math.ceil((base.low - extent.low) / step)
        high = base.high + step * math.ceil((extent.high - base.high) / step)
        return Axis(max(low, plot_data.data.response.lower_bound), high, title)

    def _format_axis_title(self, column: str) -> str:
        unit = self.plot_data.scenario.units.get(column, "")
        return f"{column} ({unit})" if 0 < len(unit) <= 30 else column

    def build_panels(self, figure: Figure) -> list[Plot]:
        """Build a row of panels on `figure`, one for each group."""
        group_count = len(self.plot_data.groups)
        width = (1 - _PANEL_GAP * (group_count - 1)) / group_count
        return [
            Plot(figure, self.x, self.y, (i * (width + _PANEL_GAP), 0, width, 1)) for i in range(group_count)
        ]

    def compute_x_values(self, values: Array, style: str) -> Array:
        """Convert predictor `values` to coordinates for `style`, clipped to the horizontal axis."""
        offset = _CATEGORY_OFFSETS[style] if self.x.levels else 0.0
        x_values: Array = effect_views.to_axis_values(self.x, values) + offset
        return np.clip(x_values, self.x.low, self.x.high)

    def compute_positions(self, groups: Array, x: Array) -> Array:
        """Compute the prior's positions, from 0 to 1 across the figure, at `x` in the panels of `groups`."""
        left, _, width, _ = np.array([panel.box for panel in self.build_panels(self.background)])[groups].T
        return np.asarray(left + width * self.x.normalize(self.compute_x_values(x, "prior")))

    @cached_property
    def guess_positions(self) -> Array:
        """The guesses' horizontal positions, with coincident ones offset so that each can be dragged."""
        positions = self.compute_positions(
            self.plot_data.guess_points.group_indices, self.plot_data.guess_points.x
        )
        is_coincident = positions[:, None] == positions
        ranks = np.tril(is_coincident).sum(axis=1)
        middle_ranks = (is_coincident.sum(axis=1) + 1) / 2
        return np.asarray(positions + _DODGE_GAP * (ranks - middle_ranks))

    def invert_position(self, position: float) -> tuple[int, float | str]:
        """Return the group index and the predictor's value at `position`, from 0 to 1 across the figure."""
        panels = self.build_panels(self.background)
        group = min(max(int(position * len(panels)), 0), len(panels) - 1)
        left, _, width, _ = panels[group].box
        x = self.x.denormalize(min(max((position - left) / width, 0), 1))
        levels = self.x.levels
        if levels:
            return group, levels[min(max(round(x), 0), len(levels) - 1)]
        return group, x

    @cached_property
    def background(self) -> Figure:
        """The figure of the axes and the data rows, which is built once for all frames."""
        figure = Figure(TITLE, _LAYERS, margins=(2.9, 1.2, 3.1, 3.8))
        plot_data = self.plot_data
        panels = self.build_panels(figure)
        for position, text in self.y.compute_ticks():
            figure.add_mark("grid", 0, position, 1, position, "grid")
            figure.add_text(0, position, text, "left of", layer="label")
        figure.add_text(0, 1, self.y.title, "high y title", layer="label")
        figure.add_text(0.5, 0, self._format_axis_title(plot_data.x_predictor), "x title", layer="label")
        names = (
            group if isinstance(group, str) else f"{plot_data.group_predictor} = {format_level(group)}"
            for group in plot_data.groups
        )
        for panel, name in zip(panels, abbreviate_names(names, 66 // len(panels)), strict=True):
            panel.draw_x_axis(max(8 // len(panels), 2), 70 // len(panels), can_overflow=len(panels) == 1)
            figure.add_text(panel.box[0] + panel.box[2] / 2, 1, name, "heading", layer="label")
        if plot_data.noninformative_posterior:
            self.draw_rows(figure, np.ones(len(plot_data.row_indices), dtype=bool), "dots")
        return figure

    def draw_rows(self, figure: Figure, is_visible: Array, layer: str) -> None:
        """Draw the data rows for which `is_visible` is true on `layer` of `figure`."""
        points, heights = self.plot_data.row_points
        jitter = effect_views.compute_jitter(len(heights)) if self.x.levels else 0.0
        x = self.compute_x_values(points.x, "data") + jitter
        x = np.where(is_visible, x, np.nan)
        is_dense = len(heights) > 100 and is_visible.all()
        style = "many rows" if is_dense else "few rows"
        for group, panel in enumerate(self.build_panels(figure)):
            panel.draw_points(
                x[..., points.group_indices == group],
                heights[points.group_indices == group],
                style,
                layer=layer,
            )


def add_sequential_rows(figure: Figure, layout: PlotLayout, scenarios: Sequence[bc.Scenario]) -> Figure:
    """Return `figure` with a frame for each of `scenarios` that shows only the rows which that one uses."""
    guesses = figure.rows.get("point", [])
    figure = replace(figure, rows=figure.rows | {"dots": [], "point": []})
    line_numbers = list(layout.plot_data.scenario.get_row_labels(layout.plot_data.row_indices))
    is_visible = ~np.array([np.isin(line_numbers, scenario.left_out) for scenario in scenarios])
    layout.draw_rows(figure, is_visible, "point")
    figure.rows["point"] += guesses
    return figure


def build_partial_residual_figure(layout: PlotLayout, batch: ScenarioBatch) -> Figure:
    """Draw the fitted lines, bands and guesses of `batch` on the background of `layout`."""
    plot_data = layout.plot_data
    background = layout.background
    beliefs = Beliefs.from_batch(batch).by_style
    figure = replace(
        background, legend=[(style, BELIEF_LABELS[style]) for style in beliefs], rows=dict(background.rows)
    )
    # The rows are those of every grid, followed by the case that the caption describes.
    rows = (
        plot_data.design_rows if batch.data is plot_data.data else batch.data.design.encode(plot_data.cases)
    )
    intervals = {style: belief.compute_mean_intervals(rows, batch.level) for style, belief in beliefs.items()}
    figure.caption = _build_caption(
        plot_data, batch, {style: values[..., -1:] for style, values in intervals.items()}
    )
    if plot_data.noninformative_posterior:
        intervals["data"][1:] = np.nan  # A third band would hide the other two.
    for style, values in intervals.items():
        x = layout.compute_x_values(plot_data.grids[0].values, style)
        panels = layout.build_panels(figure)
        for panel, panel_values in zip(panels, np.split(values[..., :-1], len(panels), axis=-1), strict=True):
            effect_views.draw_bands(panel, x, panel_values, style, with_prediction_interval=False)
    _draw_guesses(Plot(figure, Axis(0, 1), layout.y), layout, batch)
    return figure


def _draw_guesses(full_plot: Plot, layout: PlotLayout, batch: ScenarioBatch) -> None:
    x = layout.guess_positions
    heights, lows, highs = layout.plot_data.compute_guess_intervals(batch)
    if not len(x):
        return
    if layout.plot_data.is_difference.any():
        points, start_y = layout.plot_data.baseline_points
        start_x = layout.compute_positions(points.group_indices, points.x)
        for end_y, style in ((lows, "prior wide"), (highs, "prior wide"), (heights, "slope")):
            full_plot.draw_segments((start_x, x), (start_y, end_y), style)
        full_plot.draw_points(start_x, start_y, "slope")
    full_plot.draw_segments((x, x), (lows, highs), "guess")
    for end_y, arrow in ((lows, "triangle-down"), (highs, "triangle-up")):
        clipped_y = np.clip(end_y, full_plot.y.low, full_plot.y.high)
        full_plot.draw_points(x, clipped_y, "range end", np.where(clipped_y == end_y, CAP_SHAPE, arrow))
    full_plot.draw_points(x, heights, "guess")
    full_plot.draw_text(
        x, heights, [str(i + 1) for i in layout.plot_data.guess_indices], "centre", "on colour"
    )


def _build_caption(
    plot_data: PartialResidualPlot, batch: ScenarioBatch, intervals: dict[str, Array]
) -> PerFrame:
    case_text = ", ".join(
        _format_assignment(name, plot_data.reference_case[name])
        for name in (plot_data.x_predictor, plot_data.group_predictor)
        if name
    )
    prefix = f"At {case_text}, the average {truncate_text(plot_data.data.response.column, 30)} is "

    def format_estimate(estimate: float, source_label: str) -> str:
        return "" if math.isnan(estimate) else f"{format_number(estimate)} {source_label}, "

    def format_final_estimate(estimate: float, lower: float, upper: float, level: float) -> str:
        source_label = "in the posterior" if plot_data.noninformative_posterior else "in the prior"
        if math.isnan(estimate):
            return "not yet fixed by the guesses."
        limits = (
            f" ({format_credible_level(level)}: {format_interval(lower, upper)})"
            if math.isfinite(upper)
            else ""
        )
        return f"{format_number(estimate)} {source_label}{limits}."

    *earlier, latest = intervals.values()
    for values, source_label in zip(earlier, ("in the prior", "in the data alone"), strict=False):
        prefix = prefix + format_elementwise(format_estimate, values[0], source_label)
    text = prefix + format_elementwise(format_final_estimate, *latest, batch.level)
    return text if text.ndim == 2 else text[0]


def _format_assignment(name: str, value: float | str) -> str:
    value_text = truncate_text(value, 30) if isinstance(value, str) else format_number(value, 6)
    return f"{truncate_text(name, 30)} = {value_text}"


def add_fixed_predictor_note(figure: Figure, plot_data: PartialResidualPlot) -> Figure:
    """Return `figure` with a note of the fixed predictors, a short substitute for `describe_adjustments`."""
    if not plot_data.fixed_values:
        return figure
    annotated = replace(figure, rows=figure.rows | {"label": list(figure.rows["label"])})
    annotated.add_text(
        1, 1, f"Points moved to {_format_fixed_predictors(plot_data)}", "high note", layer="label"
    )
    return annotated


def _format_fixed_predictors(plot_data: PartialResidualPlot) -> str:
    return format_list((_format_assignment(name, value) for name, value in plot_data.fixed_values.items()), 3)


def describe_adjustments(plot_data: PartialResidualPlot) -> str:
    """Describe how the plotted rows and guesses were adjusted, omitted or sampled."""
    notes = []
    if plot_data.fixed_values:
        subject = (
            "Points are partial residuals: each row and guess is"
            if plot_data.noninformative_posterior
            else "Guesses are"
        )
        notes.append(f"{subject} moved to {_format_fixed_predictors(plot_data)}.")
    if hidden_guesses := [
        i + 1
        for i in plot_data.scenario.used_indices
        if i not in plot_data.guess_indices and plot_data.scenario.uses_selected_judgements
    ]:
        notes.append(f"Not drawn, since about a predictor that is held: guess {format_list(hidden_guesses)}.")
    if (
        plot_data.noninformative_posterior
        and (drawn_count := len(plot_data.row_points[1])) < plot_data.data.n
    ):
        notes.append(f"{drawn_count} of the {plot_data.data.n:,} rows are drawn.")
    return " ".join(notes)


def compute_rounding_step(y: Axis) -> float:
    """Compute the step to which a guess is rounded when it is set with the pointer on axis `y`."""
    return choose_round_step((y.high - y.low) / 150)
