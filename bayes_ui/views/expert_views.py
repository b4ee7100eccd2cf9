"""These views compare several experts' priors, and show how the data update their weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    EncodedContrast,
    ScenarioBatch,
    format_list,
    format_percent,
    prior_feedback,
    truncate_text,
)
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.bar_charts import build_bar_chart
from bayes_ui.charts.chart_values import Array, format_per_frame
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import Intervals, build_interval_chart
from bayes_ui.charts.label_fitting import MAX_LINE_LENGTH, abbreviate_names
from bayes_ui.charts.styles import EXPERT_STYLES


@dataclass(frozen=True)
class ExpertComparison:
    """Each prior's estimates and 90% intervals, by name, at the `cases` that the experts were asked about."""

    cases: list[EncodedContrast]
    intervals_by_name: dict[str, Array]

    @classmethod
    def from_scenario(cls, scenario: bc.Scenario) -> ExpertComparison:
        """Evaluate every expert's prior at the cases of all the experts."""
        cases = prior_feedback.collect_contrasts(scenario)
        return cls(cases, prior_feedback.compute_expert_intervals(scenario, cases))

    @property
    def page_size(self) -> int:
        """The number of cases per figure, which is smaller when there are more priors."""
        prior_count = len(self.intervals_by_name)
        if prior_count < 3:
            return 4
        return 3 if prior_count < 6 else 1

    @property
    def disagreements(self) -> list[str]:
        """A sentence on each disagreement, or one that says that several experts have none."""
        expert_count = len(self.intervals_by_name.keys() - {bc.experts.GROUP_NAME})
        findings = prior_feedback.find_disagreements(self.cases, self.intervals_by_name)
        if sentences := [str(finding) for finding in findings]:
            return sentences
        return ["At every case, all the experts' 90% ranges meet."] if expert_count > 1 else []

    def build_figure(self, indices: Sequence[int], batch: ScenarioBatch) -> Figure:
        """Build a chart of each prior's intervals, and any pool's, for the cases at `indices`."""
        rows = list(indices)
        names = abbreviate_names(self.intervals_by_name, 16)
        series = [
            Intervals(
                EXPERT_STYLES[i % len(EXPERT_STYLES)], name, values[0], values[1], values[2], "no range"
            ).select_rows(rows)
            for i, (name, values) in enumerate(zip(names, self.intervals_by_name.values(), strict=True))
        ]
        if batch.mixture.member_names:
            estimate, lower, upper, _ = batch.prior_distribution.evaluate_contrasts(
                [self.cases[j] for j in rows], 0.9
            )
            series.append(Intervals("prior", "The pool", estimate, lower, upper))
        axes = [
            Axis.from_values(*(values[:, j] for values in self.intervals_by_name.values()), padding=0.15)
            for j in rows
        ]
        titles = [
            truncate_text(f"{self.cases[j].measure.capitalize()}: {self.cases[j].title}", 70) for j in rows
        ]
        figure = build_interval_chart(
            "The experts side by side", titles, axes, series, None, max(len(rows), 2)
        )
        figure.caption = "What each prior holds, with 90% ranges."
        return figure


def build_weight_figure(batch: ScenarioBatch) -> Figure:
    """Build a bar chart of the mixture's prior weights, and its posterior weights unless blinded."""
    names = list(batch.mixture.member_names)
    is_blind = batch.first.is_blind
    prior_weights, posterior_weights = (
        _stack_weights(batch, belief.member_weights)
        for belief in (batch.prior_distribution, batch.prior_distribution if is_blind else batch.posterior)
    )
    legend = (
        [("prior", "Before the data")] if is_blind else [("posterior", "After the data"), ("prior", "Before")]
    )
    figure = build_bar_chart(
        "Weights",
        abbreviate_names(names, MAX_LINE_LENGTH),
        posterior_weights,
        None if is_blind else prior_weights,
        legend,
        row_count=5,
        style=legend[0][0],
    )

    def describe_change(before: Array, after: Array) -> str:
        if is_blind:
            return "The data will move these weights towards whoever foresaw them best."
        largest_indices = np.argsort(-np.abs(after - before))[:3]
        changes = (
            f"{names[i]} from {format_percent(before[i])} to {format_percent(after[i])}"
            for i in sorted(largest_indices)
        )
        return f"The data moved the weights: {format_list(changes)}."

    figure.caption = format_per_frame(describe_change, prior_weights, posterior_weights)
    return figure


def _stack_weights(batch: ScenarioBatch, weights_by_name: dict[str, Array]) -> Array:
    columns = np.broadcast_arrays(
        *(np.atleast_1d(weights_by_name[name]) for name in batch.mixture.member_names)
    )
    weights = np.concatenate(columns, axis=-1)
    # Renormalizing makes a component that has all the weight exactly 1.
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def build_weight_table(batch: ScenarioBatch) -> pd.DataFrame:
    """Tabulate the mixture's prior weights, and its posterior weights unless blinded."""
    beliefs = {"weight": batch.prior_distribution}
    if not batch.first.is_blind:
        beliefs["after the data"] = batch.posterior
    table = pd.DataFrame({name: belief.member_weights for name, belief in beliefs.items()})
    return table.rename_axis("prior")
