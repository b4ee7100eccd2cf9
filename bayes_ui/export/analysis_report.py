"""These functions build the sections of the report on a scenario's results."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    DATASETS,
    PartialResidualPlot,
    Predictive,
    ScenarioBatch,
    format_list,
    select_engine,
)
from bayes_ui.charts.interval_charts import MAX_INTERVAL_ROWS
from bayes_ui.export import elicitation_record
from bayes_ui.export.html_document import Section, SectionFiller, build_sections, paginate_indices
from bayes_ui.session import worker_tasks
from bayes_ui.views import (
    check_views,
    effect_views,
    elicitation_views,
    model_views,
    plot_views,
    posterior_views,
    prediction_views,
    question_views,
    reading_views,
    score_views,
)

_MAX_EFFECT_PLOTS = 6


def build_report_sections(
    scenario: bc.Scenario, model_results: worker_tasks.CachedComparison | None
) -> list[Section]:
    """Build the report's sections, omitting those that need the responses if they are hidden.

    If the predictions are model-averaged and `model_results` is None, this runs the model search.
    """
    if model_results is None and scenario.averaged and not scenario.is_blind:
        with suppress(bc.InputError):  # Each section that needs the models reports their absence.
            model_results = worker_tasks.CachedComparison(worker_tasks.build_search_plan(scenario).run())
    fillers: dict[str, SectionFiller] = {
        "The question": lambda section, _: _fill_question_section(section, scenario, model_results),
        "Data and model": _fill_data_section,
        **elicitation_record.get_prior_section_fillers(scenario),
    }
    if not scenario.is_blind:
        fillers |= {
            "Posterior": _fill_posterior_section,
            "Models": lambda section, _: _fill_models_section(section, scenario, model_results),
            "Predictions": lambda section, _: _fill_predictions_section(section, scenario, model_results),
            "Sensitivity": _fill_sensitivity_section,
            "Conflict": _fill_conflict_section,
            "Fit": _fill_fit_section,
            "Scores": _fill_scores_section,
        }
    return build_sections(fillers | {"Methods": _fill_methods_section}, scenario)


def _fill_question_section(
    section: Section, scenario: bc.Scenario, model_results: worker_tasks.CachedComparison | None
) -> None:
    if not scenario.questions:
        return
    contrast, warnings = question_views.encode_leading_question(scenario)
    beliefs = posterior_views.Beliefs.from_batch(ScenarioBatch([scenario]))
    if contrast:
        figure = question_views.LeadingQuestionView(contrast, beliefs).build_figure(beliefs)
        section.texts.append(figure.caption)
        section.figures.append(replace(figure, caption="Its interval and its chance under each belief."))
    section.texts += warnings
    section.tables["answers"] = question_views.build_answers_table(scenario, beliefs.latest)
    if model_results:
        section.tables["answers-averaged-over-models"] = question_views.build_answers_table(
            scenario, model_results.comparison
        )


def _fill_scores_section(section: Section, scenario: bc.Scenario) -> None:
    fit_scores = score_views.FitScores.from_scenario(scenario)
    section.texts += [*fit_scores.verdicts, *fit_scores.error_messages]
    section.tables["scores"] = fit_scores.table
    if fit_scores.fit_count > 1:
        section.figures += [
            fit_scores.build_figure(indices)
            for indices in paginate_indices(len(fit_scores.names), MAX_INTERVAL_ROWS)
        ]


def _fill_data_section(section: Section, scenario: bc.Scenario) -> None:
    data, source = scenario.data, scenario.source
    if source.example:
        section.texts.append(
            f"{DATASETS[source.example].description} Source: {DATASETS[source.example].source}"
        )
    rows_text = "There are no data yet, only ranges" if source.ranges else data.describe_rows()
    hidden_note = " The responses are hidden." if scenario.hide_responses else ""
    section.texts.append(f"The model is {scenario.formula}. {rows_text}.{hidden_note}")
    section.texts += [
        f"{name} has the categories {', '.join(levels)}." for name, levels in data.design.levels.items()
    ]
    section.texts += [*data.design.describe_transforms(), *reading_views.collect_read_notes(scenario)]
    if names := scenario.get_row_labels(data.left_out):
        section.texts.append(f"Left out by choice: {format_list(names.values(), 100)}.")
    formatted_ranges = {
        name: [data.design.to_case_value(name, value) for value in values]
        for name, values in data.ranges.items()
    }
    ranges = pd.DataFrame.from_dict(formatted_ranges, "index", columns=["smallest", "median", "largest"])
    section.tables["columns"] = ranges.assign(
        meaning=[scenario.units.get(name, "") for name in data.ranges]
    ).rename_axis("column")


def _fill_posterior_section(section: Section, scenario: bc.Scenario) -> None:
    batch = ScenarioBatch([scenario])
    beliefs = posterior_views.Beliefs.from_batch(batch)
    coefficient_count = len(scenario.data.design.names)
    section.texts += [*elicitation_views.collect_prior_warnings(scenario), *batch.posterior.notes]
    if scenario.data.design.predictors:
        layout = plot_views.PlotLayout(PartialResidualPlot(batch))
        section.figures.append(figure := plot_views.build_partial_residual_figure(layout, batch))
        figure.caption = f"{figure.caption} {plot_views.describe_adjustments(layout.plot_data)}".strip()
    section.figures += [
        posterior_views.build_coefficient_figure(beliefs, beliefs, indices)
        for indices in paginate_indices(coefficient_count, MAX_INTERVAL_ROWS)
    ]
    section.figures.append(posterior_views.build_density_figure(beliefs, beliefs))
    section.tables |= {
        "coefficients": posterior_views.build_coefficient_table(beliefs),
        "noise": posterior_views.build_auxiliary_table(beliefs),
    }


def _fill_models_section(
    section: Section, scenario: bc.Scenario, model_results: worker_tasks.CachedComparison | None
) -> None:
    if model_results is None:
        worker_tasks.build_search_plan(scenario)  # This raises InputError if no search is possible.
        section.texts.append(
            "The search of the models had not finished. Open the Models page, then export again."
        )
        return
    comparison = model_results.comparison
    settings = scenario.model_options
    table = model_views.build_averaged_table(
        comparison, model_results.get_coefficients(scenario.level), scenario
    )
    restrictions = "; ".join(
        f"{name} = {value}" for name, value in settings.items() if value or name == "heredity"
    )
    section.texts += [
        *model_views.get_fallback_notes(scenario),
        comparison.describe_search(),
        *comparison.notes,
        f"Settings: {restrictions}.",
    ]
    section.figures.append(
        model_views.build_top_models_figure(comparison.model_probabilities, comparison.model_probabilities)
    )
    if term_count := len(comparison.inclusion):
        section.figures += [
            model_views.build_inclusion_figure(comparison.model_probabilities, indices)
            for indices in paginate_indices(term_count, model_views.MAX_TERMS)
        ]
        section.figures += [
            model_views.build_term_map_figure(comparison),
            model_views.build_model_size_figure(
                comparison.model_probabilities, comparison.model_probabilities
            ),
        ]
    section.figures.append(
        model_views.build_averaged_figure(table, model_views.compute_averaged_axes(table), scenario.level)
    )
    if comparison.step_count:
        section.figures += model_views.build_trace_figures(comparison)
    section.tables |= {
        "inclusion": model_views.build_term_table(comparison),
        "models": model_views.build_top_models_table(comparison, 10),
    }
    section.tables["averaged-coefficients"] = table


def _fill_predictions_section(
    section: Section, scenario: bc.Scenario, model_results: worker_tasks.CachedComparison | None
) -> None:
    batch = ScenarioBatch([scenario])
    distribution: Predictive = batch.posterior
    if scenario.averaged:
        if model_results is None:
            raise bc.InputError(
                "The predictions are to be averaged over models, which could not be compared."
            )
        distribution = model_results.comparison
    grids = (
        bc.path_along(scenario.data, name, 0.15)
        for name in scenario.data.design.predictors[:_MAX_EFFECT_PLOTS]
    )
    section.figures += [effect_views.build_effect_figure(grid, batch, batch, distribution) for grid in grids]
    if len(cases := prediction_views.get_shown_cases(scenario)):
        case_predictions = prediction_views.Predictions.from_cases(
            scenario.data, distribution, cases, scenario.level
        )
        section.texts += case_predictions.notes
        section.figures.append(
            case_predictions.build_figure(range(min(len(case_predictions.cases), 5)), batch)
        )
        section.tables["predictions"] = case_predictions.build_table(scenario.threshold)


def _fill_sensitivity_section(section: Section, scenario: bc.Scenario) -> None:
    question = scenario.question if question_views.encode_leading_question(scenario)[0] else None
    for setting in worker_tasks.get_tunable_settings(scenario):
        if setting == "robust" and not (scenario.robust or question):
            continue
        with suppress(bc.InputError):
            affects_models = worker_tasks.affects_models(scenario, setting)
            is_quick = affects_models and worker_tasks.is_short_search(
                worker_tasks.build_search_plan(scenario)
            )
            sensitivity = worker_tasks.build_sensitivity_task(scenario, setting, is_quick, question)[0]()
            sentences = [*check_views.describe_tipping_points(sensitivity)]
            if affects_models and not is_quick:
                sentences.append("The Check page follows the models too, which are too many to do here.")
            section.texts.append(f"{check_views.SETTING_LABELS.get(setting, setting)}: {' '.join(sentences)}")
            if not section.figures:
                section.figures.append(
                    check_views.build_interval_sensitivity_figure(sensitivity, sensitivity.current)
                )
                if sensitivity.inclusion.size:
                    section.figures.append(
                        check_views.build_inclusion_sensitivity_figure(sensitivity, sensitivity.current)
                    )


def _fill_conflict_section(section: Section, scenario: bc.Scenario) -> None:
    if scenario.prior and scenario.prior.is_informative:
        table, conflicts, variance_note = check_views.build_conflict_table(scenario)
        section.texts += [*(conflicts or [check_views.NO_CONFLICT_MESSAGE]), variance_note]
        if len(table):
            section.figures.append(check_views.build_precision_share_figure(scenario.fit()))
            section.tables |= {
                "conflict": table,
                "guess-influence": check_views.number_guesses(bc.guess_influence(scenario.fit())),
            }


def _fill_fit_section(section: Section, scenario: bc.Scenario) -> None:
    fit_checks = check_views.FitChecks.from_fit(scenario.fit())
    section.texts.append(fit_checks.score_description)
    section.figures += [
        check_views.build_residual_figure(scenario, fit_checks.rows),
        fit_checks.qq_figure,
        fit_checks.predictive_check_figure,
    ]
    section.tables |= {
        "influential-rows": check_views.get_most_influential_rows(scenario, fit_checks.rows, 5)[1],
        "predictive-check": fit_checks.predictive_check_table,
    }


def _describe_prior_method(scenario: bc.Scenario) -> str:
    if scenario.prior is None:
        return "The prior is noninformative, proportional to 1/σ², as in least squares."
    return scenario.prior.describe_method()


def _fill_methods_section(section: Section, scenario: bc.Scenario) -> None:
    data = scenario.data
    model = data.family.describe(data.covariance.description, data.covariance.describe_variance())
    section.texts.append(
        f"{model} {_describe_prior_method(scenario)} {select_engine(data).description} "
        f"Intervals are central and hold {posterior_views.format_credible_level(scenario.level)}, "
        "unless marked as shortest (hpd). "
        "Model probabilities come from exact marginal likelihoods, "
        "by enumeration unless a Monte Carlo error is given. "
        "Leave-one-out scores are exact; the posterior predictive check uses 400 simulated data sets. "
        f"Computed with Bayes Lab {bc.__version__}."
    )
