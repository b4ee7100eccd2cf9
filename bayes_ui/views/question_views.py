"""These views answer a user's questions about coefficients and contrasts."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    EncodedContrast,
    Predictive,
    ScenarioBatch,
    choose_significant_digits,
    format_interval,
    format_number,
    format_probability,
    truncate_text,
)
from bayes_ui.charts.chart_values import PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import Intervals, build_interval_chart, compute_stable_axis
from bayes_ui.views.posterior_views import BELIEF_LABELS, Beliefs, format_credible_level

_MAX_TITLE_LENGTH = 90
DistributionsByStyle = Mapping[str, Predictive]


def encode_answerable_questions(
    scenario: bc.Scenario, questions: Sequence[bc.Question | None]
) -> dict[int, EncodedContrast]:
    """Return the contrasts of the `questions` that the model can answer, keyed by index."""
    contrasts: dict[int, EncodedContrast] = {}
    for i, question in enumerate(questions):
        with suppress(bc.InputError):
            if question:
                contrasts[i] = question.encode(scenario.data.design)
    return contrasts


def encode_leading_question(scenario: bc.Scenario) -> tuple[EncodedContrast | None, list[str]]:
    """Return the contrast of the study's question, or None if none can be answered, and any warnings."""
    if (question := scenario.question) is None:
        return None, []
    try:
        contrast = question.encode(scenario.data.design)
    except bc.InputError as error:
        return None, [f"Your question cannot be answered. {error}"]
    if question.is_stale(scenario.data.response):
        return contrast, [
            f"Your question's threshold, {question.threshold:g}, was for another scale. State it again."
        ]
    return contrast, []


def _compute_intervals(
    distributions: DistributionsByStyle, contrasts: Sequence[EncodedContrast], level: PerFrame
) -> list[Intervals]:
    series = []
    for style, distribution in distributions.items():
        estimate, lower, upper, tail_probabilities = distribution.evaluate_contrasts(contrasts, level)
        missing_label = "not determined" if style == "data" else "flat"
        series.append(
            Intervals(style, BELIEF_LABELS[style], estimate, lower, upper, missing_label, tail_probabilities)
        )
    return series


def build_contrast_figure(
    contrasts: Sequence[EncodedContrast],
    names: Sequence[str],
    distributions: DistributionsByStyle,
    level: PerFrame,
    reference_series: list[Intervals],
) -> tuple[Figure, Intervals]:
    """Return a chart of `contrasts` on axes set by `reference_series`, and its last series of intervals."""
    series = _compute_intervals(distributions, contrasts, level)
    thresholds = np.array([contrast.threshold for contrast in contrasts])
    axes = [compute_stable_axis(reference_series, j, threshold) for j, threshold in enumerate(thresholds)]
    tail_labels = [
        f"{'<' if contrast.is_below else '>'} {format_number(contrast.threshold, 6)}"
        for contrast in contrasts
    ]
    names = [truncate_text(name, _MAX_TITLE_LENGTH) for name in names]
    figure = build_interval_chart(
        "Answers", names, axes, series, thresholds, min(len(contrasts) ** 2, 3), tail_labels
    )
    return figure, series[-1]


class LeadingQuestionView:
    """A view of the study's question, on an axis that is fixed by `reference`."""

    def __init__(self, contrast: EncodedContrast, reference: Beliefs) -> None:
        self.contrast = contrast
        self.reference_series = _compute_intervals(reference.by_style, [contrast], reference.level)

    def build_figure(self, beliefs: Beliefs) -> Figure:
        """Build a chart of the contrast under `beliefs`, with the latest answer as its caption."""
        figure, last = build_contrast_figure(
            [self.contrast], [""], beliefs.by_style, beliefs.level, self.reference_series
        )
        caption = _format_source_prefix(last) + describe_answer(
            self.contrast, beliefs.data, last, beliefs.level
        )
        return replace(figure, title="Your question", legend=(), caption=caption, height=110)


def _format_source_prefix(intervals: Intervals) -> str:
    return "" if intervals.style == "posterior" else "By the prior alone: "


def describe_latest_answer(contrast: EncodedContrast, beliefs: Beliefs) -> PerFrame:
    """Describe `contrast` under the latest distribution of `beliefs`."""
    (last,) = _compute_intervals(dict(list(beliefs.by_style.items())[-1:]), [contrast], beliefs.level)
    return _format_source_prefix(last) + describe_answer(contrast, beliefs.data, last, beliefs.level)


def build_answers_figure(
    contrasts_by_index: Mapping[int, EncodedContrast],
    distributions: DistributionsByStyle,
    level: float,
    batch: ScenarioBatch,
) -> Figure:
    """Build a chart of the contrasts at the credible level of `batch`, on axes computed for `level`."""
    contrasts = list(contrasts_by_index.values())
    names = [f"{i + 1}. {contrast.title}" for i, contrast in contrasts_by_index.items()]
    figure, last = build_contrast_figure(
        contrasts, names, distributions, batch.level, _compute_intervals(distributions, contrasts, level)
    )
    source_label = (
        "averaged over models"
        if isinstance(distributions[last.style], bc.ModelComparison)
        else "from the full model"
    )
    nouns = {contrast.measure for contrast in contrasts} - {"coefficient"}
    scale_note = f" Cases are compared by their {nouns.pop()}." if nouns else ""
    description = (
        format_elementwise(format_credible_level, batch.level)
        + f" intervals, {source_label}, and on the right each chance that you asked for.{scale_note}"
    )
    figure.caption = (
        describe_answer(contrasts[0], batch.data, last, batch.level) + f" That is {source_label}."
        if len(contrasts) == 1
        else description
    )
    return figure


def build_answers_table(scenario: bc.Scenario, distribution: Predictive) -> pd.DataFrame:
    """Tabulate the results of `distribution` for the scenario's answerable questions."""
    questions = [scenario.questions[i] for i in encode_answerable_questions(scenario, scenario.questions)]
    # Under a simpler model, two questions may reduce to the same contrast.
    return (
        distribution.answers(questions, scenario.level).reset_index().drop_duplicates().set_index("question")
    )


def describe_answer(
    contrast: EncodedContrast, data: bc.Predictors, intervals: Intervals, level: PerFrame
) -> PerFrame:
    """Describe the estimate, interval and tail probability of `contrast` in a sentence for each frame."""
    response = data.response
    side = "below" if contrast.is_below else "above"
    response_name = truncate_text(response.column, 40)
    if response.shift:
        response_name += f" + {format_number(response.shift, 6)}"
    if contrast.measure == "coefficient":
        prefix = f"The coefficient {contrast.title} is"
        subject = "it"
    elif response.function == "log":
        prefix = f"With {contrast.title}, the median {response_name} is multiplied by"
        subject = "the ratio"
    else:
        quantity = f"√({response_name})" if response.function else response_name
        prefix = f"With {contrast.title}, the average {quantity} differs by"
        subject = "the difference"

    def format_answer(
        estimate: float, lower: float, upper: float, tail_probability: float, level: float
    ) -> str:
        if math.isnan(estimate):
            return f"{prefix} an amount that is not yet fixed."
        sign = "+" if estimate > 0 and subject == "the difference" else ""
        estimate_text = sign + format_number(estimate, choose_significant_digits(estimate, upper - lower))
        if not math.isfinite(upper):
            return f"{prefix} {estimate_text}; an interval needs an opinion on the noise."
        return (
            f"{prefix} {estimate_text} ({format_credible_level(level)} interval "
            f"{format_interval(lower, upper)}), and the chance that {subject} is "
            f"{side} {format_number(contrast.threshold, 6)} is {format_probability(tail_probability)}."
        )

    text = format_elementwise(
        format_answer, intervals.estimate, intervals.lower, intervals.upper, intervals.tail_probability, level
    )
    return text if text.ndim == 2 else text[0]
