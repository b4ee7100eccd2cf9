"""These views plot assurance, the probability that a study succeeds, against the sample size."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

import bayes_core as bc
from bayes_core.app_api import (
    ScenarioBatch,
    build_batch_planner,
    format_list,
    format_number,
    format_probability,
    study_planning,
    truncate_text,
)
from bayes_ui.charts.axes import Axis, build_plot
from bayes_ui.charts.chart_values import Array, PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure
from bayes_ui.views.posterior_views import format_credible_level

# An allocator maps a sample size to the size of each group, or to {} if there are no groups.
type Allocator = Callable[[int], dict[str, int]]

_LEGEND = [("posterior", "Assurance"), ("data", "Power at the best guess"), ("prior", "Ceiling")]


def build_exact_assurance_figure(sizes: Array, batch: ScenarioBatch) -> Figure:
    """Plot the exact assurance and power of `batch` at `sizes`."""
    planner = build_batch_planner(batch)
    target = batch.collect_scalar(lambda scenario: scenario.planning.target)
    return _build_assurance_figure(
        sizes,
        planner.compute_assurance(sizes),
        planner.compute_power(sizes),
        planner.ceiling,
        target,
        planner.find_min_size(target),
        partial(study_planning.allocate_rows, shares=study_planning.get_group_shares(batch.first)[1]),
    )


def build_plan_figure(plan: study_planning.PlannedSize) -> Figure:
    """Plot the assurance and power that are stored in a frozen `plan`."""
    return build_sample_size_figure(study_planning.get_planned_size(plan), lambda _: plan.group_sizes)


def build_scenario_assurance_figure(scenario: bc.Scenario, sample_size: bc.SampleSize) -> Figure:
    """Plot `sample_size`, allocating the required rows to groups in the proportions of `scenario`."""
    return build_sample_size_figure(
        sample_size,
        partial(study_planning.allocate_rows, shares=study_planning.get_group_shares(scenario)[1]),
    )


def build_sample_size_figure(sample_size: bc.SampleSize, allocate: Allocator = lambda _: {}) -> Figure:
    """Plot the assurance and power in `sample_size`. `allocate` gives the group sizes for the caption."""
    sizes = sample_size.table.index.to_numpy()
    required_size = np.array([sample_size.smallest or math.inf], dtype=float)
    assurance, power = sample_size.table["assurance"].to_numpy(), sample_size.table["power"].to_numpy()
    figure = _build_assurance_figure(
        sizes, assurance, power, np.array([sample_size.ceiling]), sample_size.target, required_size, allocate
    )
    if error := sample_size.table["error"].max():
        figure.caption += (
            " That is read off simulated studies, "
            f"with a Monte Carlo error of {format_number(error, 2)} at most."
        )
    figure.caption = " ".join([figure.caption, *sample_size.notes])
    return figure


def _build_assurance_figure(
    sizes: Array,
    assurance: Array,
    power: Array,
    ceiling: Array,
    target: PerFrame,
    required_size: Array,
    allocate: Allocator,
) -> Figure:
    x = Axis(0, float(sizes[-1]), "Rows in the study")
    panel = build_plot(
        "Assurance", x, Axis(0, 1.02, "Chance of success"), "line", "rule", "point", legend=_LEGEND
    )
    panel.draw_line(sizes, power, "data")
    panel.draw_line(sizes, assurance, "posterior")
    panel.draw_segments((0, x.high), (ceiling, ceiling), "prior")
    panel.draw_segments((0, x.high), (target, target), "ink")
    panel.draw_vertical_line(required_size, "ink")
    panel.draw_points(required_size, target + np.zeros_like(required_size), "posterior")
    text = format_elementwise(partial(_describe_sample_size, allocate), required_size, ceiling, target)
    panel.figure.caption = text if text.ndim == 2 else text[0]
    return panel.figure


def _describe_sample_size(allocate: Allocator, required_size: float, ceiling: float, target: float) -> str:
    ceiling_note = (
        f"Assurance cannot pass {format_probability(ceiling)}, the prior's own chance that it is so."
    )
    if math.isfinite(required_size):
        sizes = allocate(round(required_size))
        by_group = format_list(f"{size:,} {truncate_text(group, 30)}" for group, size in sizes.items())
        size_text = f"{sum(sizes.values()):,} rows ({by_group})" if sizes else f"{required_size:,.0f} rows"
        return f"{size_text} give an assurance of {format_credible_level(target)}. {ceiling_note}"
    qualifier = " of these sizes" if ceiling > target else ""
    return f"No study{qualifier} reaches {format_credible_level(target)}. {ceiling_note}"


def describe_plan(plan: study_planning.PlannedSize) -> str:
    """Return when a frozen plan was made, and its criterion of success."""
    time = f"{plan.time:%Y-%m-%d at %H:%M} UTC"
    blinding_note = (
        "after responses had already been shown" if plan.responses_seen else "before any response was shown"
    )
    return f"This size was calculated on {time}, {blinding_note}. {plan.criterion}"
