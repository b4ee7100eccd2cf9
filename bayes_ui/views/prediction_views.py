"""These views show predictions at a user's cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    Predictive,
    ScenarioBatch,
    compute_central_case,
    find_label_column,
    format_count,
    format_label,
    format_list,
    format_number,
    format_percent,
)
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.chart_values import Array, format_elementwise, format_per_frame
from bayes_ui.charts.figure import Figure
from bayes_ui.views import effect_views, table_rendering
from bayes_ui.views.posterior_views import format_credible_level

# This limit applies to a page. A download has every case.
MAX_SHOWN_CASES = 300


def get_shown_cases(scenario: bc.Scenario) -> pd.DataFrame:
    """Return the cases that the Predict page shows, or a central case if none has been typed or uploaded."""
    if scenario.new_cases or scenario.uploaded_cases:
        return scenario.cases
    return scenario.replace(new_cases=[compute_central_case(scenario.data)]).cases


@dataclass(frozen=True)
class Predictions:
    """The predictions of `distribution` at `cases`.

    `cases` is indexed by case number, and keeps any identifying columns. `extrapolation` says why each case
    lies outside the data, and is "" for those that do not.
    """

    distribution: Predictive
    level: float
    cases: pd.DataFrame
    extrapolation: pd.Series
    notes: list[str]

    @classmethod
    def from_cases(
        cls, data: bc.Predictors, distribution: Predictive, cases: pd.DataFrame, level: float
    ) -> Predictions:
        """Validate `cases`, drop those with missing values, and note those that lie outside the data."""
        cases = cases.rename_axis("case")
        notes = []
        is_incomplete = cases.filter(data.design.predictors).isna().any(axis=1)
        if is_incomplete.any():
            notes.append(f"Left out for missing values: case {format_list(cases.index[is_incomplete])}.")
        cases = cases[~is_incomplete]
        if not len(cases):
            raise bc.InputError("No case has a value for every predictor. Fill in the gaps.")
        for _ in data.design.iter_encoded_blocks(cases, cases.index.tolist()):
            pass  # Encoding validates the cases, so that an error names the case's original number.
        extrapolation = bc.extrapolation(data, cases)
        if extrapolated_count := int((extrapolation != "").sum()):
            notes.append(
                f"{format_count(extrapolated_count, 'case lies', 'cases lie')} outside the data, "
                "where the model is untested (marked ⚠)."
            )
        return cls(distribution, level, cases, extrapolation, notes)

    @cached_property
    def head(self) -> Predictions:
        """The predictions for the first `MAX_SHOWN_CASES` cases, which a page shows."""
        return replace(
            self, cases=self.cases[:MAX_SHOWN_CASES], extrapolation=self.extrapolation[:MAX_SHOWN_CASES]
        )

    @cached_property
    def in_original_units(self) -> pd.DataFrame:
        """The table of predictions in the response's original units."""
        return self.distribution.predict(self.cases, self.level, original_units=True)

    @cached_property
    def _on_model_scale(self) -> pd.DataFrame:
        return self.distribution.predict(self.cases, self.level).add_prefix(
            f"{self.distribution.data.response.form.replace('(y)', '')} "
        )

    @cached_property
    def axis(self) -> Axis:
        """An axis that covers the intervals of all the cases."""
        return Axis.from_values(self.in_original_units.dropna().to_numpy(), padding=0.15)

    def build_table(self, threshold: float | None) -> pd.DataFrame:
        """Tabulate the cases and predictions, with the probabilities of exceeding any `threshold`."""
        parts = [self.cases, self.in_original_units]
        if not self.distribution.data.response.is_identity:
            parts.append(self._on_model_scale)
        if threshold is not None:
            names = [f"P({quantity} > {format_number(threshold, 6)})" for quantity in ("average", "new")]
            parts.append(self.distribution.exceedance(self.cases, threshold).set_axis(names, axis=1))
        return pd.concat([*parts, self.extrapolation.to_frame()], axis=1)

    @cached_property
    def _label_column(self) -> str | None:
        return find_label_column(self.cases, self.distribution.data.design.predictors)

    def _get_names(self, indices: list[int]) -> list[str]:
        return [format_label(self.cases, self._label_column, index) for index in indices]

    def to_csv(self, threshold: float | None) -> bytes:
        """Render the table of `build_table` as CSV."""
        return table_rendering.to_csv(self.build_table(threshold))

    def build_figure(self, indices: Sequence[int], batch: ScenarioBatch) -> Figure:
        """Build a chart of the cases at `indices`, at the credible level and the threshold of `batch`."""
        case_indices = list(indices)
        distribution = self.distribution
        response = distribution.data.response
        names = [
            f"Case {label}" + (f": {name}" if name else "") + (f" ⚠ {reason}" if reason else "")
            for (label, reason), name in zip(
                self.extrapolation.iloc[case_indices].items(), self._get_names(case_indices), strict=True
            )
        ]
        rows = distribution.data.design.encode(self.cases.iloc[case_indices])
        threshold = batch.collect_scalar(lambda scenario: scenario.threshold)
        style = "posterior" if not batch.first.is_blind else "prior"
        relative_variance = distribution.data.covariance.get_case_variances(self.cases.iloc[case_indices])
        figure = effect_views.build_case_interval_figure(
            names,
            distribution.compute_intervals(rows, batch.level, relative_variances=relative_variance),
            self.axis,
            style,
            threshold,
        )
        source_label = (
            "averaged over models" if isinstance(distribution, bc.ModelComparison) else "from the full model"
        )
        figure.caption = (
            format_elementwise(format_credible_level, batch.level)
            + f" intervals for {response.column}, {source_label}."
        )
        if response.function:
            figure.caption += " They are in its own units, so the centre is a median."
        if threshold is None:
            return figure
        probabilities = distribution.compute_exceedance_probabilities(rows, threshold, relative_variance)[1]
        if np.isfinite(probabilities).any():
            labels = self.cases.index[case_indices]

            def format_probabilities(values: Array) -> str:
                finite_pairs = (pair for pair in zip(labels, values, strict=True) if math.isfinite(pair[1]))
                return format_list(
                    f"{format_percent(probability)} for case {label}" for label, probability in finite_pairs
                )

            prefix = format_elementwise(
                lambda value: f" The chance that a new value exceeds {format_number(value, 6)} is ", threshold
            )
            figure.caption = (
                figure.caption + prefix + format_per_frame(format_probabilities, probabilities) + "."
            )
        return figure
