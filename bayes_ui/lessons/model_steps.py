"""These step views show the models' probabilities, and a Gibbs sampler's path among the models."""

import numpy as np

import bayes_core as bc
from bayes_core.app_api import (
    ModelProbabilities,
    ScenarioBatch,
    course_script,
    format_count,
    format_number,
    format_percent,
)
from bayes_ui.charts.bar_charts import build_compact_bar_chart
from bayes_ui.charts.chart_values import PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.label_fitting import abbreviate_names
from bayes_ui.lessons.posterior_steps import build_step_coefficient_figure
from bayes_ui.lessons.step_context import StepContext, StepOutput
from bayes_ui.session import worker_tasks
from bayes_ui.views import model_views

_MODEL_BAR_COUNT = 6
_MAX_SAMPLER_TERMS = 10
_SAMPLER_BAR_COUNT = 16


def _compute_model_probabilities(batch: ScenarioBatch) -> ModelProbabilities:
    if len(batch) > 1 and batch.has_varying_models:
        return batch.model_probabilities
    plan = worker_tasks.build_search_plan(batch.first)
    if not worker_tasks.is_short_search(plan):
        raise bc.InputError("These are too many models for a lesson. Use fewer terms, or list some models.")
    return plan.run().model_probabilities


def _build_top_models_figure(context: StepContext, probabilities: ModelProbabilities) -> Figure:
    reference = context.compute_once(lambda: _compute_model_probabilities(context.reference))
    return model_views.build_top_models_figure(
        probabilities, reference, _MODEL_BAR_COUNT, max_probability=1.0
    )


def _format_model_formula(batch: ScenarioBatch) -> str:
    bayes_rule = "p(model | y) ∝ p(model) × p(y | model)"
    if batch.first.coefficient_prior != bc.GPrior(batch.first.models.g):
        return bayes_rule
    return (
        f"{bayes_rule}, and with q columns "
        "p(y | model) ∝ (1 + g)^((n − 1 − q)/2) / (1 + g(1 − R²))^((n − 1)/2)"
    )


def draw_models_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the coefficients' intervals beside the most probable models."""
    coefficient_figure = build_step_coefficient_figure(context, batch)
    model_figure = _build_top_models_figure(context, _compute_model_probabilities(batch))
    return StepOutput(
        [coefficient_figure, model_figure],
        coefficient_figure.caption + " " + model_figure.caption,
        _format_model_formula(batch),
    )


def draw_inclusion_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the terms' inclusion probabilities beside the most probable models."""
    probabilities = _compute_model_probabilities(batch)
    model_figure = _build_top_models_figure(context, probabilities)
    inclusion_figure = model_views.build_inclusion_figure(probabilities)
    return StepOutput(
        [inclusion_figure, model_figure],
        inclusion_figure.caption + " " + model_figure.caption,
        _format_model_formula(batch),
    )


def _format_model(terms: tuple[str, ...]) -> str:
    return " + ".join("1" if term == "Intercept" else term for term in terms) or "nothing"


def draw_sampler_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the Gibbs sampler's visit frequencies against the exact model probabilities, by scan count."""
    scenario = batch.first.with_models(method="enumerate")
    term_count = len(scenario.data.design.formula.terms)
    if term_count > _MAX_SAMPLER_TERMS:
        raise bc.InputError(
            f"The Gibbs sampler view supports at most {_MAX_SAMPLER_TERMS} terms, but the formula has "
            f"{term_count}. Remove some terms."
        )
    if scenario.models.among:
        raise bc.InputError(
            "The Gibbs sampler view cannot be restricted to listed models. Remove them on the Models page."
        )
    comparison = scenario.compare()
    subsets, exact = zip(*comparison.rank_models(int(comparison.model_count)), strict=True)
    rank = {terms: i for i, terms in enumerate(subsets)}
    chain = np.array([rank[terms] for terms in course_script.run_gibbs_sampler(comparison)])
    scan_counts = np.array(context.values, int)
    frequencies = np.array(
        [np.bincount(chain[:count], minlength=len(subsets)) / count for count in scan_counts]
    )
    current_models = chain[scan_counts - 1, None]
    top = slice(_SAMPLER_BAR_COUNT)
    legend = [("posterior", "Visits"), ("prior", "Exact"), ("third", "Here now")]
    names = abbreviate_names(map(_format_model, subsets[top]), 36)
    figure = build_compact_bar_chart(
        "The walk", names, frequencies[:, top], np.array(exact[top]), current_models, legend
    )

    def describe_error(max_error: float) -> str:
        return (
            f"The walk's frequencies are within {100 * max_error:.1f} points of the exact probabilities. "
            f"The best of {format_count(len(subsets), 'model')}, {names[0]}, has {format_percent(exact[0])}."
        )

    def format_formula(model_index: int) -> str:
        return (
            "P(term in | the rest) = p(in) / (p(in) + p(out)). "
            f"The walk is at {_format_model(subsets[model_index])}, "
            f"whose probability is {format_number(exact[model_index], 4)}."
        )

    max_errors: PerFrame = np.abs(frequencies - exact).max(axis=1, keepdims=True)
    return StepOutput(
        [figure],
        format_elementwise(describe_error, max_errors),
        format_elementwise(format_formula, current_models),
    )
