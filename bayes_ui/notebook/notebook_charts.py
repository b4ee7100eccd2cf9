"""These functions return the app's main charts as Altair charts, with their captions as subtitles."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

import altair as alt

import bayes_core as bc
from bayes_core.app_api import (
    ModelProbabilities,
    PartialResidualPlot,
    ScenarioBatch,
    format_quoted_list,
    study_planning,
)
from bayes_ui.charts.figure import EM_PIXELS, Figure
from bayes_ui.views import (
    check_views,
    model_views,
    planning_views,
    plot_views,
    posterior_views,
    question_views,
)
from bayes_ui.views.posterior_views import Beliefs

_CHART_WIDTH = 560
_SUBTITLE_LINE_LENGTH = 92
_MAX_INTERVALS = 30
_MAX_DENSITIES = 9
_MAX_TERMS = 60


def _to_altair_chart(figure: Figure, height: int) -> alt.LayerChart:
    """Convert `figure` to an Altair chart that can be combined with others.

    Each layer therefore has inline data, and no property is set that only a top-level spec may have.
    """
    spec = figure.build_json_spec(height)
    title = {
        "text": figure.title,
        "subtitle": textwrap.wrap(figure.caption, _SUBTITLE_LINE_LENGTH),
        "anchor": "start",
    }
    properties: dict[str, Any] = {
        "title": title,
        "view": {"stroke": None},
        "width": _CHART_WIDTH,
        "height": height,
    }
    # Altair validates the whole chart when it is displayed, which is much faster than layer by layer.
    with alt.utils.schemapi.debug_mode(False):
        layers = [
            alt.Chart(
                alt.InlineData(spec["datasets"][layer["data"]["name"]]),
                mark=_substitute_width(layer["mark"]),
                encoding=alt.FacetedEncoding(**layer.get("encoding", {})),
            )
            for layer in spec["layer"]
        ]
        params = [alt.VariableParameter(**param) for param in spec["params"]]
        return alt.LayerChart(layer=layers, params=params, **properties)


def _substitute_width(mark: dict[str, Any]) -> Any:
    """Replace Vega's `width` signal by a constant, since in a compound chart it is not the subchart's."""
    return json.loads(json.dumps(mark).replace("* width", f"* {_CHART_WIDTH}"))


def require_scenario(scenario: object) -> None:
    """Raise InputError unless `scenario` is a `Scenario`."""
    if not isinstance(scenario, bc.Scenario):
        raise bc.InputError(
            f"Expected a Scenario, but got {type(scenario).__name__}. "
            "Create one with bayes_core.scenario_of(data, prior)."
        )


def _to_batch(scenario: bc.Scenario) -> ScenarioBatch:
    require_scenario(scenario)
    return ScenarioBatch([scenario])


def _resolve_indices(names: Sequence[str] | None, available: Sequence[str], max_count: int) -> list[int]:
    """Return the indices of `names` in `available`, or all indices if `names` is None."""
    if names is None:
        selected = list(available)
    elif isinstance(names, str):
        selected = [names]
    else:
        selected = list(names)
    if unknown := [name for name in selected if name not in available]:
        raise bc.InputError(
            f"Unknown values in names: {format_quoted_list(unknown)}. "
            f"Choose among {format_quoted_list(available)}."
        )
    if not 0 < len(selected) <= max_count:
        raise bc.InputError(
            f"This chart can show from 1 to {max_count} items, but {len(selected)} are selected. "
            "List the ones to show in names."
        )
    return list(map(available.index, selected))


def _get_model_probabilities(compared: bc.ModelComparison | bc.Scenario) -> ModelProbabilities:
    if isinstance(compared, bc.ModelComparison):
        return compared.model_probabilities
    return _to_batch(compared).first.compare().model_probabilities


def picture(scenario: bc.Scenario) -> alt.LayerChart:
    """Plot the data, the guesses and the fitted lines against one predictor.

    The scenario's `picture` settings select the predictor, as in `scenario.with_picture(along="wt")`.

    Parameters
    ----------
    scenario : Scenario
        The data and the prior. `bayes_core.scenario_of` creates a scenario from them.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `scenario` is not a `Scenario`, or its model has no predictors.
    """
    batch = _to_batch(scenario)
    if not batch.data.design.predictors:
        raise bc.InputError("The model has no predictor for the horizontal axis. Add one to the formula.")
    plot_data = PartialResidualPlot(batch)
    figure = plot_views.build_partial_residual_figure(plot_views.PlotLayout(plot_data), batch)
    figure.caption = f"{figure.caption} {plot_views.describe_adjustments(plot_data)}"
    return _to_altair_chart(figure, height=300)


def coefficients(scenario: bc.Scenario, names: Sequence[str] | None = None) -> alt.LayerChart:
    """Plot each coefficient's interval under the prior, the data alone and the posterior.

    Each coefficient has its own axis. The intervals have the probability `scenario.level`.

    Parameters
    ----------
    scenario : Scenario
        The data and the prior. `bayes_core.scenario_of` creates a scenario from them.
    names : sequence of str, optional
        The coefficients to draw, at most 30. The default is all of them.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `scenario` is not a `Scenario`, a name is unknown, or the number of coefficients is not from 1 to
        30.
    """
    beliefs = Beliefs.from_batch(_to_batch(scenario))
    indices = _resolve_indices(names, beliefs.data.design.names, _MAX_INTERVALS)
    figure = posterior_views.build_coefficient_figure(beliefs, beliefs, indices)
    return _to_altair_chart(figure, height=round(6.5 * EM_PIXELS) * max(len(indices), 3))


def densities(scenario: bc.Scenario, names: Sequence[str] | None = None) -> alt.LayerChart:
    """Plot the marginal densities of the coefficients and of the residual variance σ².

    Parameters
    ----------
    scenario : Scenario
        The data and the prior. `bayes_core.scenario_of` creates a scenario from them.
    names : sequence of str, optional
        The coefficients to draw, at most 9. The default is all of them.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `scenario` is not a `Scenario`, a name is unknown, or the number of coefficients is not from 1 to
        9.
    """
    beliefs = Beliefs.from_batch(_to_batch(scenario))
    indices = _resolve_indices(names, beliefs.data.design.names, _MAX_DENSITIES)
    figure = posterior_views.build_density_figure(beliefs, beliefs, indices)
    return _to_altair_chart(figure, height=150 * (len(indices) // 2 + 1))


def question(scenario: bc.Scenario) -> alt.LayerChart:
    """Plot the answer to the primary question under the prior, the data alone and the posterior.

    Parameters
    ----------
    scenario : Scenario
        A scenario with a primary question, which `Scenario.with_question` sets.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `scenario` is not a `Scenario`, or has no primary question.
    """
    beliefs = Beliefs.from_batch(_to_batch(scenario))
    if scenario.question is None:
        raise bc.InputError("The scenario has no leading question. Set one with Scenario.with_question.")
    contrast = scenario.question.encode(beliefs.data.design)
    figure = question_views.LeadingQuestionView(contrast, beliefs).build_figure(beliefs)
    return _to_altair_chart(figure, height=100)


def models(compared: bc.ModelComparison | bc.Scenario) -> alt.LayerChart:
    """Plot the posterior probabilities of the most probable models, up to eight.

    Parameters
    ----------
    compared : ModelComparison or Scenario
        The result of `bayes_core.compare`, or a scenario whose models are to be compared.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `compared` is of neither type, or the scenario's models cannot be compared.
    """
    probabilities = _get_model_probabilities(compared)
    model_count = min(len(probabilities.probabilities), model_views.TOP_MODEL_COUNT)
    figure = model_views.build_top_models_figure(probabilities, probabilities, model_count)
    return _to_altair_chart(figure, height=45 * model_count)


def inclusion(
    compared: bc.ModelComparison | bc.Scenario, names: Sequence[str] | None = None
) -> alt.LayerChart:
    """Plot each term's posterior probability of being in the model.

    Parameters
    ----------
    compared : ModelComparison or Scenario
        The result of `bayes_core.compare`, or a scenario whose models are to be compared.
    names : sequence of str, optional
        The terms to draw, at most 60. The default is all of them.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `compared` is of neither type, a name is unknown, or the number of terms is not from 1 to 60.
    """
    probabilities = _get_model_probabilities(compared)
    indices = _resolve_indices(names, probabilities.terms, _MAX_TERMS)
    figure = model_views.build_inclusion_figure(probabilities, indices, len(indices))
    return _to_altair_chart(figure, height=36 * len(indices))


def sensitivity(found: bc.Sensitivity, names: Sequence[str] | None = None) -> alt.LayerChart:
    """Plot the posterior intervals against the prior setting that was varied.

    Parameters
    ----------
    found : Sensitivity
        The result of `bayes_core.sensitivity`.
    names : sequence of str, optional
        The columns of `found.estimate` to draw, at most 9. The default is all of them.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `found` is not a `Sensitivity`, a name is unknown, or the number of columns is not from 1 to 9.
    """
    if not isinstance(found, bc.Sensitivity):
        raise bc.InputError(
            f"found must be the result of bayes_core.sensitivity, but its type is {type(found).__name__}."
        )
    indices = _resolve_indices(names, list(found.estimate.columns), _MAX_DENSITIES)
    figure = check_views.build_interval_sensitivity_figure(found, found.current, indices)
    return _to_altair_chart(figure, height=170 * ((len(indices) + 1) // 2))


def assurance(found: bc.SampleSize | bc.Scenario) -> alt.LayerChart:
    """Plot the assurance, the probability that a study succeeds, against the sample size.

    Parameters
    ----------
    found : SampleSize or Scenario
        The result of `bayes_core.sample_size`, or a scenario whose primary question and planning settings
        define the study.

    Returns
    -------
    altair.LayerChart
        The chart, which can be combined, resized and saved like any other.

    Raises
    ------
    InputError
        If `found` is of neither type, or the scenario lacks a primary question or a suitable prior.
    """
    if isinstance(found, bc.SampleSize):
        figure = planning_views.build_sample_size_figure(found)
    else:
        scenario = _to_batch(found).first
        sample_size = study_planning.compute_sample_size(scenario)
        figure = planning_views.build_scenario_assurance_figure(scenario, sample_size)
    return _to_altair_chart(figure, height=280)
