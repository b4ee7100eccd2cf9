"""These controls select what the partial residual plot shows, and make its guesses draggable."""

import math
from functools import partial

import bayes_core as bc
from bayes_core.app_api import PartialResidualPlot, ScenarioBatch, truncate_text
from bayes_ui.controls import case_controls, prior_controls
from bayes_ui.views.plot_views import PlotLayout, compute_rounding_step
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.slider_scale import Scale
from bayes_ui.widgets.toolkit import Widget

# More handles would overlap. The remaining guesses still have sliders.
_MAX_DRAGGABLE_GUESSES = 24


def build_plot_selects(plot: PartialResidualPlot) -> list[Widget]:
    """Build the drop-downs for the x predictor and the grouping, each only if there is a choice."""
    predictors = plot.data.design.predictors
    widgets = []
    if len(predictors) > 1:
        widgets.append(
            toolkit.build_select(
                "along",
                "Along",
                plot.x_predictor,
                lambda scenario, name: scenario.with_picture(along=name),
                predictors,
            )
        )
    if plot.grouping_candidates:
        options = {"": "none"} | {name: name for name in plot.grouping_candidates}
        widgets.append(
            toolkit.build_select(
                "by",
                "Groups",
                plot.group_predictor,
                lambda scenario, name: scenario.with_picture(by=name),
                options,
            )
        )
    return widgets


def build_fixed_value_inputs(plot: PartialResidualPlot) -> list[Widget]:
    """Build an input for each predictor that `plot` holds fixed."""

    def set_fixed_value(scenario: bc.Scenario, name: str, value: object) -> bc.Scenario:
        """Fix the predictor `name` at `value`, or at its default if `value` is None."""
        others = {other: fixed_value for other, fixed_value in scenario.picture.held.items() if other != name}
        updated = scenario.with_picture(held=others if value is None else others | {name: value})
        # This raises InputError if the value is outside the domain of a transform.
        _ = PartialResidualPlot(ScenarioBatch([updated])).design_rows
        return updated

    widgets = case_controls.build_case_inputs(
        "held", plot.scenario, {**plot.fixed_values}, set_fixed_value, list(plot.fixed_values)
    )
    return [toolkit.build_tag("held", "Held at"), *widgets] if widgets else []


def build_drag_handles(layout: PlotLayout) -> list[Widget]:
    """Build the click area that adds a guess, and handles for each guess's value and interval ends."""
    plot, y = layout.plot_data, layout.y
    widgets = [toolkit.build_click_area("new guess", "Add a guess", partial(_with_new_guess, layout))]
    marks = zip(
        plot.guess_indices[:_MAX_DRAGGABLE_GUESSES],
        layout.guess_positions.tolist(),
        *plot.compute_guess_intervals(plot.batch).tolist(),
        strict=False,
    )
    for i, x, height, low, high in marks:
        build_handle = partial(toolkit.build_drag_handle, x=x, axis=(y.low, y.high))
        # The gap keeps an interval from shrinking to zero width.
        gap = (y.high - y.low) / 400
        name = f"guess {i + 1}, at {truncate_text(plot.data.response.column)}"
        for end, bound, span in (("low", low, (y.low, height - gap)), ("high", high, (height + gap, y.high))):
            if not math.isnan(bound) and span[0] < span[1]:
                change = partial(_with_interval_end, plot, i)
                widgets.append(
                    build_handle(
                        f"{end} end {i}",
                        f"The {end} end of {name}",
                        bound,
                        Scale.from_exact_range(*span),
                        change,
                        beside=height,
                    )
                )
        change = partial(_with_guess_at, layout, i)
        widgets.append(
            build_handle(
                f"handle {i}", name.capitalize(), height, Scale.from_exact_range(y.low, y.high), change
            )
        )
    return widgets


def _with_guess_at(layout: PlotLayout, i: int, scenario: bc.Scenario, height: float) -> bc.Scenario:
    return layout.plot_data.with_guess_at(scenario, i, height, compute_rounding_step(layout.y))


def _with_interval_end(
    plot: PartialResidualPlot, i: int, scenario: bc.Scenario, height: float
) -> bc.Scenario:
    return plot.with_interval_end(scenario, i, height)


def _with_new_guess(layout: PlotLayout, scenario: bc.Scenario, point: tuple[float, float]) -> bc.Scenario:
    group, x = layout.invert_position(point[0])
    height = layout.y.denormalize(point[1])
    prior_controls.select_new_guess_page(scenario)
    return layout.plot_data.with_new_guess(scenario, group, x, height, compute_rounding_step(layout.y))
