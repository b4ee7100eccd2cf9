"""These views show the sensitivity of the conclusions to the prior, and checks of the model's fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    Fit,
    diagnostics,
    format_count,
    format_list,
    format_number,
    format_percent,
    predictive_checks,
)
from bayes_ui.charts.axes import Axis, Plot, build_plot, compute_subplot_boxes
from bayes_ui.charts.bar_charts import build_bar_chart
from bayes_ui.charts.chart_values import PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import MAX_NAME_LENGTH
from bayes_ui.charts.label_fitting import MAX_LINE_LENGTH, abbreviate_names
from bayes_ui.views.model_views import build_inclusion_plot

SETTING_LABELS = {
    "weight": "The guesses' worth, in rows",
    "a": "a",
    "b": "b",
    "robust": "The robust part's weight",
    "g": "g",
    "scale": "The scale of g",
}
MAX_PANELS = 4
NO_CONFLICT_MESSAGE = (
    f"The data contradict none of the answers: every p is at least {diagnostics.SIGNIFICANCE_LEVEL}."
)


def number_guesses(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the guesses in its index numbered from 1 instead of 0."""
    if table.index.nlevels > 1:
        return table.set_axis(pd.Index([f"{expert}, {i + 1}" for expert, i in table.index], name="guess"))
    return table.set_axis(table.index + 1)


def _build_setting_axis(sensitivity: bc.Sensitivity, title: str = "") -> Axis:
    return Axis(sensitivity.estimate.index[0], sensitivity.estimate.index[-1], title, log=True)


def build_interval_sensitivity_figure(
    sensitivity: bc.Sensitivity, current: PerFrame, indices: Sequence[int] | None = None
) -> Figure:
    """Plot coefficient or contrast intervals against a prior setting, marking its `current` value."""
    rows = range(min(sensitivity.estimate.shape[1], MAX_PANELS)) if indices is None else indices
    figure = Figure(
        "Intervals as the setting varies",
        ("grid", "band", "line", "rule", "label"),
        margins=(1.6, 1.2, 3.1, 3.8),
    )
    values = sensitivity.estimate.index.to_numpy()
    contrast = sensitivity.contrast
    panel_count = len(rows) + 1 if contrast else len(rows)
    boxes = compute_subplot_boxes(panel_count, 2, (0.13, 0.13))
    names = (
        [f"The {contrast.measure}"]
        if contrast
        else abbreviate_names(sensitivity.estimate.columns, MAX_NAME_LENGTH)
    )
    for j, box in zip(rows, boxes, strict=False):
        estimate, lower, upper = (
            table.to_numpy()[:, j] for table in (sensitivity.estimate, sensitivity.lower, sensitivity.upper)
        )
        # Only values near the current setting set the y axis, since distant ones would flatten the curve.
        log_distances = np.abs(np.log10(values) - np.log10(max(sensitivity.current, values[0])))
        log_step = np.log10(values[1]) - np.log10(values[0])
        is_near = log_distances <= max(2.2, log_step)
        is_near |= sensitivity.setting == "robust"
        y = Axis.from_values(
            lower[is_near],
            upper[is_near],
            [contrast.threshold] if contrast else [],
            title=names[j],
            padding=0.15,
        )
        x = _build_setting_axis(sensitivity, SETTING_LABELS[sensitivity.setting] if box[1] == 0 else "")
        panel = Plot(figure, x, y, box).draw_axes(4, 4, "name")
        panel.draw_horizontal_line(contrast.threshold if contrast else 0)
        panel.draw_band(values, lower, upper, "posterior")
        panel.draw_line(
            values, np.where((y.low <= estimate) & (estimate <= y.high), estimate, np.nan), "posterior"
        )
        panel.draw_vertical_line(current, "prior")
    subject = "Each coefficient's interval"
    if contrast:
        title = f"Chance {'below' if contrast.is_below else 'above'} {format_number(contrast.threshold, 6)}"
        x = _build_setting_axis(sensitivity, SETTING_LABELS[sensitivity.setting])
        panel = Plot(figure, x, Axis(-0.02, 1.02, title), boxes[-1]).draw_axes(4, 4, "name")
        panel.draw_line(values, sensitivity.probability.to_numpy()[:, 0], "posterior")
        panel.draw_vertical_line(current, "prior")
        subject = f"The answer to your question ({contrast.title})"
    figure.caption = (
        f"{subject}, with the present setting ("
        + format_elementwise(format_number, current)
        + ") as an upright line."
    )
    return figure


def build_inclusion_sensitivity_figure(sensitivity: bc.Sensitivity, current: PerFrame) -> Figure:
    """Plot inclusion probabilities against a prior setting, marking its `current` value."""
    panel = build_inclusion_plot(
        "Inclusion as the setting varies",
        _build_setting_axis(sensitivity, SETTING_LABELS[sensitivity.setting]),
        sensitivity.inclusion,
    )
    panel.draw_vertical_line(current, "prior")
    accuracy = (
        f" They rest on a sample, and are right to about {format_percent(sensitivity.bound)}."
        if sensitivity.bound
        else ""
    )
    panel.figure.caption = f"Inclusion probabilities, for the terms that move most.{accuracy}"
    return panel.figure


def describe_tipping_points(sensitivity: bc.Sensitivity) -> list[str]:
    """Return a sentence on each tipping point in increasing order, or one that says there is none."""
    model_clause = " and the best model stays the same" if len(sensitivity.inclusion) else ""
    if contrast := sensitivity.contrast:
        if any(finding.kind == "answer tips" for finding in sensitivity.findings):
            return list(sensitivity.notes)
        stable_message = (
            "Your answer has no tipping point: over this range neither end of its interval crosses "
            f"{format_number(contrast.threshold, 6)}."
        )
        return [stable_message, *sensitivity.notes]
    return sensitivity.notes or [f"No tipping point: over this range no interval crosses zero{model_clause}."]


def get_most_influential_rows(
    scenario: bc.Scenario, loo: pd.DataFrame, row_count: int
) -> tuple[list[int], pd.DataFrame]:
    """Return the line numbers of the `row_count` most influential rows, and their rows of `loo` by label."""
    influential = loo.nlargest(row_count, "influence")
    names = scenario.get_row_labels(influential.index)
    return list(names), influential.set_axis(pd.Index(names.values(), name="row"))


def build_precision_share_figure(posterior: Fit, indices: Sequence[int] | None = None) -> Figure:
    """Build a bar chart of the fraction of each coefficient's posterior precision that the prior supplies."""
    shares = bc.prior_share(posterior)
    shares = shares.iloc[list(range(min(len(shares), 12)) if indices is None else indices)]
    figure = build_bar_chart(
        "The prior's share of the precision",
        abbreviate_names(shares.index, MAX_LINE_LENGTH),
        shares.to_numpy(),
        row_count=8,
        style="prior",
    )
    overall_share = diagnostics.compute_prior_precision_fraction(posterior)
    figure.caption = (
        f"The guesses supply {overall_share:.1%} of the posterior's precision overall, "
        "and this much for each coefficient."
    )
    return figure


def build_conflict_table(scenario: bc.Scenario) -> tuple[pd.DataFrame, list[str], str]:
    """Return a table with a row per guess, the prior-data conflicts, and a note on the residual variance."""
    check = bc.check(scenario.regression, scenario.prior)
    table = check.guesses.rename(columns={"guess": "you said", "data_alone": "the data say"})
    table = number_guesses(table).rename_axis("guess")
    variance_note = "The prior has no opinion of its own on the noise for the data to test."
    if check.noise_p_value is not None:
        variance_note = f"The noise guess against the data: p = {format_number(check.noise_p_value, 2)}."
    return table, check.notes, variance_note


@dataclass(frozen=True)
class FitChecks:
    """The figures and tables that check a fit, whose size is bounded however many rows the data have.

    `rows` is a sample of the leave-one-out table that includes the most influential and worst-fitted rows.
    """

    rows: pd.DataFrame
    qq_figure: Figure
    predictive_check_figure: Figure
    predictive_check_table: pd.DataFrame
    score_description: str

    @classmethod
    def from_fit(cls, posterior: Fit) -> FitChecks:
        """Compute the leave-one-out and posterior predictive checks of `posterior`."""
        loo = bc.leave_one_out(posterior)
        return cls(
            diagnostics.select_influential_rows(loo),
            build_qq_figure(posterior, loo),
            *build_predictive_check(posterior),
            describe_loo_score(posterior, loo),
        )


def compute_residual_rows(posterior: Fit) -> pd.DataFrame:
    """Compute the sample of leave-one-out rows that `build_residual_figure` plots."""
    return diagnostics.select_influential_rows(bc.leave_one_out(posterior))


def build_residual_figure(scenario: bc.Scenario, loo_rows: pd.DataFrame) -> Figure:
    """Plot studentised residuals against fitted values, for `loo_rows` from `compute_residual_rows`."""
    y = Axis.from_values(loo_rows["studentised"], [-3, 3], title="Studentised residual")
    panel = build_plot(
        "Residuals", Axis.from_values(loo_rows["fitted"], title="Fitted value"), y, "point", "text"
    )
    panel.draw_horizontal_line(0)
    panel.draw_points(loo_rows["fitted"], loo_rows["studentised"], "rows")
    for name, row in get_most_influential_rows(scenario, loo_rows, 3)[1].iterrows():
        anchor = "above left" if panel.x.normalize(row["fitted"]) < 0.5 else "above right"
        panel.draw_text(row["fitted"], row["studentised"], str(name), anchor)
    panel.figure.caption = (
        "A curve or a funnel here means that the model misses something. The most influential rows are named."
    )
    if len(loo_rows) < scenario.data.n:
        panel.figure.caption += " The rest are a sample."
    return panel.figure


def build_qq_figure(posterior: Fit, loo: pd.DataFrame) -> Figure:
    """Build a quantile-quantile plot of the leave-one-out residuals in `loo`."""
    expected, observed = diagnostics.compute_qq_points(posterior, loo)
    x = Axis.from_values(expected, title="Expected quantile")
    panel = build_plot(
        "Quantiles", x, Axis.from_values(observed, expected, title="Observed quantile"), "line", "point"
    )
    panel.draw_line([x.low, x.high], [x.low, x.high], "ink")
    panel.draw_points(expected, observed, "rows")
    panel.figure.caption = "Points near the line mean that the noise is about normal."
    return panel.figure


def build_predictive_check(posterior: Fit) -> tuple[Figure, pd.DataFrame]:
    """Return a figure of the observed and replicated responses, and the table of their summary statistics."""
    table = bc.predictive_check(posterior).rename_axis("summary")
    centres, frequencies = predictive_checks.compute_replicate_histograms(posterior)
    x = Axis.from_values(centres, title=posterior.data.response.format_label(), padding=0)
    legend = [("observed", "Observed"), ("replica", "Replicated")]
    panel = build_plot(
        "Posterior predictive check",
        x,
        Axis(0, 1.1 * frequencies.max(), "Share of rows"),
        "line",
        legend=legend,
    )
    for replica in frequencies[1:]:
        panel.draw_line(centres, replica, "replica")
    panel.draw_line(centres, frequencies[0], "observed")
    mismatches = table.index[(table["observed"] < table["lower"]) | (table["observed"] > table["upper"])]
    verdict = (
        f"They seldom match the observed {format_list(mismatches)}."
        if len(mismatches)
        else "They match its extremes, sd and skewness."
    )
    panel.figure.caption = f"The responses, beside data sets drawn from the posterior. {verdict}"
    return panel.figure, table


def describe_loo_score(posterior: Fit, loo: pd.DataFrame) -> str:
    """Describe the leave-one-out log predictive score and its standard error."""
    total, error, unscored_count = diagnostics.compute_loo_score(loo)
    unscored_note = (
        f" {format_count(unscored_count, 'row')} alone fixed a coefficient, and could not be predicted."
        if unscored_count
        else ""
    )
    scale_note = (
        " ".join(posterior.notes)
        or "It is in the response's own units, so transforms of that can be compared."
    )
    return (
        f"Leave-one-out log predictive score: {format_number(total, 5)} ± {format_number(error, 2)}, exact; "
        f"higher is better.{unscored_note} {scale_note}"
    )
