"""These step views show the fit, the main question, the residual variance and the assurance."""

import math
from dataclasses import replace

import numpy as np

import bayes_core as bc
from bayes_core.app_api import (
    RESIDUAL_VARIANCE,
    ComputeBudgetError,
    ScenarioBatch,
    build_batch_planner,
    format_interval,
    format_list,
    format_number,
    format_probability,
)
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.chart_values import PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure
from bayes_ui.lessons.step_context import StepContext, StepOutput
from bayes_ui.views import (
    density_views,
    expert_views,
    planning_views,
    plot_views,
    posterior_views,
    question_views,
    table_rendering,
)
from bayes_ui.views.posterior_views import Beliefs, format_credible_level, get_auxiliary_distributions

_MAX_INTERVALS = 3


def build_step_coefficient_figure(context: StepContext, batch: ScenarioBatch) -> Figure:
    """Build a figure of the first `_MAX_INTERVALS` coefficients' intervals.

    The intercept is omitted if there are more coefficients than that.
    """
    design = batch.data.design
    first_index = 1 if design.formula.intercept and len(design.names) > _MAX_INTERVALS else 0
    indices = range(first_index, min(len(design.names), first_index + _MAX_INTERVALS))
    return posterior_views.build_coefficient_figure(
        Beliefs.from_batch(batch), context.reference_beliefs, indices, context.coefficient_axes
    )


def _describe_answer(context: StepContext, batch: ScenarioBatch) -> PerFrame:
    return question_views.describe_latest_answer(context.get_contrast(batch), Beliefs.from_batch(batch))


def _build_contrast_density_figure(context: StepContext, batch: ScenarioBatch) -> Figure:
    def compute_scales() -> tuple[Axis, float]:
        contrast = context.get_contrast(context.reference)
        x = density_views.compute_contrast_axis(contrast, context.extreme_beliefs)
        return x, density_views.compute_contrast_peak(contrast, context.reference_beliefs, x)

    return density_views.build_contrast_density_figure(
        context.get_contrast(batch), Beliefs.from_batch(batch), *context.compute_once(compute_scales)
    )


def _format_contrast_formula(context: StepContext, batch: ScenarioBatch) -> PerFrame:
    contrast = context.get_contrast(batch)
    (_, belief), *others = Beliefs.from_batch(batch).latest.components
    if others or not isinstance(belief, bc.Belief):
        return "A mixture of one t for each part of the prior. The data multiply each weight wⱼ by pⱼ(y)."
    marginal = belief.compute_marginals(contrast.row)
    mean_formula = "(X̃′D⁻¹X̃)⁻¹X̃′D⁻¹ỹ" if batch.first.is_blind else "(X′X + X̃′D⁻¹X̃)⁻¹(X′y + X̃′D⁻¹ỹ)"
    quantity = "the log of the ratio" if contrast.transform.function else f"the {contrast.measure}"

    def format_formula(df: float, location: float, scale: float) -> str:
        if not math.isfinite(scale):
            return f"The prior leaves {quantity} flat."
        return (
            f"β̂ = {mean_formula}, and {quantity} is t(ν = {format_number(df)}; "
            f"centre {format_number(location)}; scale {format_number(scale)})"
        )

    return format_elementwise(format_formula, belief.df, marginal.location, marginal.scale)


def draw_fit_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the data and the fit beside the coefficients' intervals."""
    figure = plot_views.build_partial_residual_figure(context.layout, batch)
    return StepOutput(
        [figure, build_step_coefficient_figure(context, batch)],
        figure.caption,
        _format_contrast_formula(context, batch),
    )


def _describe_shrinkage(prior: float, noninformative: float, combined: float) -> str:
    if not (math.isfinite(prior) and math.isfinite(noninformative)):
        return ""
    # A value this small is rounding error.
    prior = 0.0 if abs(prior) < 1e-10 * abs(noninformative) else prior
    if (
        format_number(prior) == format_number(noninformative)
        or not 0 <= (shrinkage := (combined - noninformative) / (prior - noninformative)) <= 1
    ):
        return f" The data alone say {format_number(noninformative)}, and the prior {format_number(prior)}."
    range_text = (
        f"from the data alone ({format_number(noninformative)}) to the prior ({format_number(prior)})"
    )
    return f" That is {shrinkage:.0%} of the way {range_text}."


def draw_question_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the data and the fit beside the densities of the main question's contrast."""
    contrast = context.get_contrast(batch)
    beliefs = Beliefs.from_batch(batch)
    explanation = _describe_answer(context, batch)
    if not batch.first.is_blind:
        explanation = explanation + format_elementwise(
            _describe_shrinkage,
            *(belief.evaluate_contrasts([contrast], batch.level)[0] for belief in beliefs.by_style.values()),
        )
    return StepOutput(
        [
            plot_views.build_partial_residual_figure(context.layout, batch),
            _build_contrast_density_figure(context, batch),
        ],
        explanation,
        _format_contrast_formula(context, batch),
    )


def draw_weights_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the data and the fit beside the weights of the mixture prior's components."""
    if not batch.mixture.member_names:
        raise bc.InputError("This view needs several experts, or a robust part above zero.")
    weight_figure = expert_views.build_weight_figure(batch)
    explanation = _describe_answer(context, batch) + " " + weight_figure.caption
    return StepOutput(
        [plot_views.build_partial_residual_figure(context.layout, batch), weight_figure],
        explanation,
        _format_contrast_formula(context, batch),
    )


def _format_variance_formula(batch: ScenarioBatch) -> PerFrame:
    belief = Beliefs.from_batch(batch).latest
    if not isinstance(belief, bc.Belief):
        return "σ² is a mixture of one inverse gamma for each part of the prior."
    general_form = "InverseGamma(a, b)" if batch.first.is_blind else "InverseGamma(ν/2, b + Q/2)"

    def format_formula(shape: float, rate: float) -> str:
        return f"σ² ~ {general_form} = InverseGamma({format_number(shape, 4)}, {format_number(rate, 4)})"

    return format_elementwise(
        format_formula, belief.variance_distribution.shape, belief.variance_distribution.rate
    )


def draw_variance_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the densities of σ beside the coefficients' intervals."""
    beliefs = Beliefs.from_batch(batch)
    contrast = context.get_contrast(batch)
    x = context.compute_once(lambda: density_views.compute_variance_axis(context.extreme_beliefs, 0.5))
    figure = density_views.build_variance_plot(beliefs, context.reference_beliefs, x, 0.5).figure
    source_labels = {"prior": "the prior", "data": "the data alone", "posterior": "the posterior"}
    variances = get_auxiliary_distributions(beliefs, RESIDUAL_VARIANCE)

    def describe_medians(*sigmas: float) -> str:
        parts = (
            f"{format_number(sigma)} in {source_labels[style]}"
            for style, sigma in zip(variances, sigmas, strict=True)
        )
        return f"The median of σ is {format_list(parts)}."

    def describe_width_ratio(data_width: float, posterior_width: float) -> str:
        if not 0 < data_width < math.inf:
            return ""
        ratio = posterior_width / data_width
        return f" The posterior's interval for {contrast.title} is {ratio:.2f} times as wide as the data's."

    explanation = format_elementwise(
        describe_medians,
        *(variance.quantile(0.5) ** 0.5 for variance in variances.values()),
    )
    if not batch.first.is_blind:
        intervals = (
            belief.compute_marginals(contrast.row).compute_interval(batch.level)
            for belief in (batch.noninformative_posterior, batch.posterior)
        )
        explanation = explanation + format_elementwise(
            describe_width_ratio, *(upper - lower for lower, upper in intervals)
        )
    return StepOutput(
        [figure, build_step_coefficient_figure(context, batch)], explanation, _format_variance_formula(batch)
    )


def draw_hpd_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the data and the fit beside the equal-tailed and HPD intervals of σ²."""
    if len(batch) > 1 and batch.mixture.member_names:
        raise ComputeBudgetError  # A mixture's HPD interval needs a numerical search in each frame.
    x = context.compute_once(lambda: density_views.compute_variance_axis(context.extreme_beliefs, 1))
    panel = density_views.build_variance_plot(Beliefs.from_batch(batch), context.reference_beliefs, x, 1)
    summaries = [
        Beliefs.from_batch(frame).latest.get_auxiliary_distribution(RESIDUAL_VARIANCE).summarize(frame.level)
        for frame in batch.single_frames
    ]
    bounds = np.array(
        [[summary[name] for summary in summaries] for name in ("lower", "upper", "hpd_lower", "hpd_upper")]
    )
    lower, upper, hpd_lower, hpd_upper = bounds[..., None] if len(batch) > 1 else bounds
    density_views.draw_interval_bar(panel, lower, upper, "second")
    density_views.draw_interval_bar(panel, hpd_lower, hpd_upper, "third", 1)
    figure = replace(panel.figure, legend=[("second", "Equal tails"), ("third", "Shortest (HPD)")])

    def describe_intervals(*limits: float) -> str:
        return (
            f" For σ², equal tails give {format_interval(*limits[:2])}, "
            f"and the shortest is {format_interval(*limits[2:])}."
        )

    explanation = _describe_answer(context, batch) + format_elementwise(
        describe_intervals, lower, upper, hpd_lower, hpd_upper
    )
    return StepOutput(
        [plot_views.build_partial_residual_figure(context.layout, batch), figure],
        explanation,
        _format_variance_formula(batch),
    )


def draw_densities_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the parameters' marginal densities."""
    figure = posterior_views.build_density_figure(Beliefs.from_batch(batch), context.reference_beliefs)
    return StepOutput([figure], figure.caption, _format_contrast_formula(context, batch))


def draw_table_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the coefficient table of each frame."""
    html_tables = [
        table_rendering.to_html(
            posterior_views.build_coefficient_table(Beliefs.from_batch(frame)), max_rows=12
        )
        for frame in batch.single_frames
    ]
    return StepOutput(
        [],
        build_step_coefficient_figure(context, batch).caption,
        _format_contrast_formula(context, batch),
        html_tables if len(html_tables) > 1 else html_tables[0],
    )


def draw_assurance_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the prior density of the main question's contrast beside assurance by sample size."""
    scenario = context.reference.first
    if scenario.question is None:
        raise bc.InputError("This view needs a question. Choose one on Explore's Question tab.")
    sizes = context.compute_once(
        lambda: build_batch_planner(context.reference).make_size_grid(scenario.planning.target)
    )
    contrast = context.get_contrast(batch)
    assurance_figure = planning_views.build_exact_assurance_figure(sizes, batch)

    def get_prior_beliefs(scenario_batch: ScenarioBatch) -> Beliefs:
        return Beliefs(
            scenario_batch.data, scenario_batch.level, {"prior": scenario_batch.prior_distribution}
        )

    extremes = [
        get_prior_beliefs(scenario_batch) for scenario_batch in (context.reference, *context.endpoint_batches)
    ]
    x = density_views.compute_contrast_axis(contrast, extremes)
    prior_figure = density_views.build_contrast_density_figure(
        contrast, get_prior_beliefs(batch), x, density_views.compute_contrast_peak(contrast, extremes[0], x)
    )

    def format_formula(level: float, ceiling: float) -> str:
        side = "below" if contrast.is_below else "above"
        return (
            f"Assurance = ∫ power(n | β, σ) p(β, σ) → {format_probability(ceiling)}. "
            f"Success is a {format_credible_level(level)} interval, analysed without the prior, "
            f"wholly {side} {format_number(contrast.threshold, 6)}."
        )

    return StepOutput(
        [prior_figure, assurance_figure],
        assurance_figure.caption,
        format_elementwise(
            format_formula, batch.level, batch.prior_distribution.evaluate_contrasts([contrast], 0.5)[3]
        ),
    )
