"""These views compare the prior, the fit to the data alone and the posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    AuxiliaryParameter,
    ParameterDistribution,
    Predictive,
    ScalarDistribution,
    ScenarioBatch,
    format_interval,
    format_list,
    format_number,
)
from bayes_ui.charts.axes import Axis, Plot, compute_subplot_boxes
from bayes_ui.charts.chart_values import Array, PerFrame, format_elementwise, format_per_frame
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import (
    MAX_INTERVAL_ROWS,
    MAX_NAME_LENGTH,
    Intervals,
    build_interval_chart,
    compute_stable_axis,
)
from bayes_ui.charts.label_fitting import abbreviate_names

BELIEF_LABELS = {"prior": "Prior", "data": "Data alone", "posterior": "Posterior"}


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The distributions that a view compares, with the credible `level` of their intervals.

    `by_style` has the key "prior" and, unless the responses are hidden, "data" and "posterior".
    """

    data: bc.Predictors
    level: PerFrame
    by_style: dict[str, ParameterDistribution]
    scenario: bc.Scenario | None = None

    @classmethod
    def from_batch(cls, batch: ScenarioBatch) -> Beliefs:
        """Collect the distributions of `batch`, which are only the prior if the responses are hidden."""
        by_style = {"prior": batch.prior_distribution}
        if not batch.first.is_blind:
            by_style |= {"data": batch.noninformative_posterior, "posterior": batch.posterior}
        return cls(batch.data, batch.level, by_style, batch.first)

    @property
    def latest(self) -> ParameterDistribution:
        """The last distribution: the posterior, or the prior if the responses are hidden."""
        return list(self.by_style.values())[-1]

    @cached_property
    def series(self) -> list[Intervals]:
        """The coefficients' estimates and intervals under each distribution."""
        marginals = {style: belief.beta for style, belief in self.by_style.items()}
        return [
            Intervals(
                style,
                BELIEF_LABELS[style],
                beta.location,
                *beta.compute_interval(self.level),
                "not determined" if style == "data" else "flat",
            )
            for style, beta in marginals.items()
        ]

    @cached_property
    def axes(self) -> list[Axis]:
        """The axis of each coefficient."""
        return [compute_stable_axis(self.series, j, threshold) for j, threshold in enumerate(self.thresholds)]

    @cached_property
    def thresholds(self) -> Array:
        """The threshold of each coefficient's tail probability."""
        return (
            np.zeros(len(self.data.design.names)) if self.scenario is None else get_thresholds(self.scenario)
        )


def get_thresholds(scenario: bc.Scenario) -> Array:
    """Return the threshold of each coefficient's tail probability: that of a question about it, or zero."""
    questions = (question for question in scenario.questions if not question.is_stale(scenario.data.response))
    by_coefficient = {question.coefficient: question.threshold for question in questions}
    return np.array([by_coefficient.get(name) or 0.0 for name in scenario.data.design.names])


def format_tail_labels(thresholds: Array) -> list[str]:
    """Format each of `thresholds` as a label such as "> 0"."""
    return [f"> {format_number(threshold)}" for threshold in thresholds]


def add_tail_probabilities(table: pd.DataFrame, distribution: Predictive, thresholds: Array) -> pd.DataFrame:
    """Return the coefficient `table` with each coefficient's probability of exceeding its threshold."""
    probabilities = distribution.compute_marginals(np.eye(len(thresholds))).sf(thresholds)
    return (
        table.assign(threshold=thresholds, p_above=probabilities)
        if thresholds.any()
        else table.assign(p_positive=probabilities)
    )


def format_credible_level(level: float) -> str:
    """Format `level` as a percentage with up to four significant digits."""
    return f"{100 * level:.4g}%"


def build_coefficient_figure(
    beliefs: Beliefs, reference: Beliefs, indices: Sequence[int] | None = None, all_axes: Sequence[Axis] = ()
) -> Figure:
    """Build a chart of the coefficients at `indices`, on `all_axes` or else on the axes of `reference`."""
    names = abbreviate_names(beliefs.data.design.names, MAX_NAME_LENGTH)
    rows = list(range(min(len(names), MAX_INTERVAL_ROWS)) if indices is None else indices)
    series = [intervals.select_rows(rows) for intervals in beliefs.series]
    thresholds = reference.thresholds[rows]
    series[-1] = replace(
        series[-1], tail_probability=beliefs.latest.compute_marginals(np.eye(len(names))[rows]).sf(thresholds)
    )
    axes = [(all_axes or reference.axes)[j] for j in rows]
    figure = build_interval_chart(
        "Coefficients",
        [names[j] for j in rows],
        axes,
        series,
        thresholds,
        tail_labels=format_tail_labels(thresholds),
    )
    prior = reference.by_style.get("prior")
    if prior and np.isfinite(reference.series[0].lower).any():
        family = f"t, {format_number(prior.df, 2)} df" if isinstance(prior, bc.Belief) else "a mixture"
        figure.legend = [("prior", f"Prior ({family})"), *figure.legend[1:]]
    figure.caption = _describe_signs(beliefs)
    return figure


def _describe_signs(beliefs: Beliefs) -> PerFrame:
    """Describe which slopes have their latest interval above, below or across zero."""
    last = beliefs.series[-1]
    design = beliefs.data.design
    first_slope_index = 1 if design.formula.intercept else 0
    is_slope = np.arange(len(design.names)) >= first_slope_index
    names = np.array(abbreviate_names(design.names, MAX_NAME_LENGTH), dtype=object)
    is_bounded = np.isfinite(last.lower) & is_slope
    if not is_bounded.any():
        if not is_slope.any():
            return "The model has only an intercept."
        return (
            f"The {last.name.lower()} has no interval for any slope. It needs guesses, "
            "and a and b above zero."
        )

    def format_groups(is_above: Array, is_below: Array, is_bounded: Array) -> str:
        groups = (
            ("above zero", is_above),
            ("below zero", is_below),
            ("on both sides of zero", ~is_above & ~is_below),
        )
        return "; ".join(
            f"{label} for {format_list(names[mask & is_bounded], 3)}"
            for label, mask in groups
            if (mask & is_bounded).any()
        )

    prefix = format_elementwise(
        lambda level: f"The {last.name.lower()}'s {format_credible_level(level)} interval lies ",
        beliefs.level,
    )
    return prefix + format_per_frame(format_groups, last.lower > 0, last.upper < 0, is_bounded) + "."


def build_density_figure(
    beliefs: Beliefs, reference: Beliefs, indices: Sequence[int] | None = None
) -> Figure:
    """Draw the density of each coefficient, and then of each auxiliary parameter."""
    names = abbreviate_names(beliefs.data.design.names, MAX_NAME_LENGTH)
    rows = list(range(min(len(names), MAX_INTERVAL_ROWS)) if indices is None else indices)
    legend = [(style, BELIEF_LABELS[style]) for style in beliefs.by_style]
    figure = Figure(
        "Densities", ("grid", "band", "line", "label"), legend=legend, margins=(1.6, 1.2, 1.6, 1.2)
    )
    parameters = beliefs.data.family.auxiliary_parameters
    boxes = compute_subplot_boxes(len(rows) + len(parameters), 2, (0.05, 0.13))
    grid = np.array([reference.axes[j].make_grid(61) for j in rows])
    contrasts = np.eye(len(names))[rows]
    densities = {
        style: belief.compute_marginals(contrasts).pdf(grid) for style, belief in beliefs.by_style.items()
    }
    peaks = np.max(
        [belief.compute_marginals(contrasts).pdf(grid).max(axis=1) for belief in reference.by_style.values()],
        axis=0,
    )
    for i, (j, box) in enumerate(zip(rows, boxes[: len(rows)], strict=True)):
        panel = Plot(figure, reference.axes[j], Axis(0, 1.3 * peaks[i] or 1, names[j]), box).draw_axes(
            4, 0, "name"
        )
        draw_densities(panel, grid[i], {style: values[..., i, :] for style, values in densities.items()})

    figure.caption = "A taller, narrower curve is a firmer belief."
    for parameter, box in zip(parameters, boxes[len(rows) :], strict=True):
        grid, peak = _choose_auxiliary_grid(reference, parameter)
        panel = Plot(figure, Axis(grid[0], grid[-1]), Axis(0, 1.3 * peak or 1, parameter.title), box)
        distributions = get_auxiliary_distributions(beliefs, parameter)
        draw_densities(
            panel.draw_axes(4, 0, "name"),
            grid,
            {style: distribution.pdf(grid) for style, distribution in distributions.items()},
        )
        figure.caption = figure.caption + " " + describe_auxiliary(beliefs, parameter)
    return figure


def get_auxiliary_distributions(
    beliefs: Beliefs, parameter: AuxiliaryParameter
) -> dict[str, ScalarDistribution]:
    """Return the distribution of `parameter` by style, for the beliefs that are not flat in it."""
    return {
        style: distribution
        for style, belief in beliefs.by_style.items()
        if (distribution := belief.auxiliary_distributions.get(parameter))
    }


def _choose_auxiliary_grid(reference: Beliefs, parameter: AuxiliaryParameter) -> tuple[Array, float]:
    """Return values that cover the latest distribution of a positive `parameter`, and the peak density."""
    distributions = [
        distribution
        for distribution in get_auxiliary_distributions(reference, parameter).values()
        if distribution.quantile(0.5)
    ]
    lower, median, upper = (
        distributions[-1].quantile(np.array([0.025, 0.5, 0.975])) if distributions else (0, 1, 0.5)
    )
    if upper < 1.5 * lower:
        grid = Axis.from_values([lower, upper], padding=1).make_grid(81)
    else:
        max_value = min(2 * upper, 8 * median, 1e250)
        grid = np.linspace(max_value / 200, max_value, 81)
    return grid, max((distribution.pdf(grid).max() for distribution in distributions), default=0)


def draw_densities(panel: Plot, grid: Array, densities: dict[str, Array]) -> None:
    """Draw each nonzero density as a line, and fill the area under the posterior's."""
    for style, values in densities.items():
        if values.any():
            panel.draw_line(grid, values, style)
            if style == "posterior":
                panel.draw_band(grid, np.zeros_like(values), values, style)


def describe_auxiliary(beliefs: Beliefs, parameter: AuxiliaryParameter) -> PerFrame:
    """Describe the median and credible interval of `parameter` under the latest distribution."""
    if (distribution := beliefs.latest.auxiliary_distributions.get(parameter)) is None:
        return "There is no opinion on the noise yet."
    quantiles = (
        distribution.quantile(probability)
        for probability in (0.5, (1 - beliefs.level) / 2, (1 + beliefs.level) / 2)
    )

    def format_summary(median: float, lower: float, upper: float, level: float) -> str:
        interval = f"its {format_credible_level(level)} interval is {format_interval(lower, upper)}"
        return f"The {parameter.description} has median {format_number(median)}, and {interval}."

    return format_elementwise(format_summary, *quantiles, beliefs.level)


def build_coefficient_table(beliefs: Beliefs) -> pd.DataFrame:
    """Tabulate the coefficients under the latest distribution, with the other distributions' estimates."""
    table = add_tail_probabilities(
        beliefs.latest.coefficients(beliefs.level), beliefs.latest, beliefs.thresholds
    ).rename_axis("coefficient")
    column_names = {"prior": "implied by the guesses", "data": "data alone"}
    return table.assign(
        **{column_names[intervals.style]: intervals.estimate for intervals in beliefs.series[:-1]}
    )


def build_auxiliary_table(beliefs: Beliefs) -> pd.DataFrame:
    """Summarize each auxiliary parameter, and any reciprocal that it has a label for."""
    rows = {}
    for parameter in beliefs.data.family.auxiliary_parameters:
        distribution = beliefs.latest.get_auxiliary_distribution(parameter)
        rows[parameter.row_label] = distribution.summarize(beliefs.level)
        if parameter.reciprocal_label:
            rows[parameter.reciprocal_label] = distribution.summarize_reciprocal(beliefs.level)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("noise")
