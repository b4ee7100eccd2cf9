"""These functions build the record of an elicitation: the judgements, the fitted priors and the methods."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    SETTINGS_KEY,
    ScenarioBatch,
    format_count,
    format_list,
    format_number,
    format_percent,
    log_updates,
    prior_feedback,
    study_planning,
)
from bayes_ui.export.html_document import Section, SectionFiller, build_sections, paginate_indices
from bayes_ui.views import (
    effect_views,
    elicitation_views,
    expert_views,
    log_views,
    planning_views,
    question_views,
)

_MAX_EFFECT_PLOTS = 3


def build_record_sections(scenario: bc.Scenario) -> list[Section]:
    """Build the record's sections, after bringing the scenario's log up to date."""
    fillers: dict[str, SectionFiller] = {
        "The study": _fill_study_section,
        **get_prior_section_fillers(scenario),
    }
    fillers |= {
        "How many rows": _fill_sample_size_section,
        "Blinding and data": _fill_blinding_section,
        "The log": _fill_log_section,
        "Methods": _fill_methods_section,
    }
    return build_sections(fillers, log_updates.sync_log(scenario))


def has_elicitation(scenario: bc.Scenario) -> bool:
    """Return whether there is anything to record: judgements, or log entries for ones since removed."""
    has_changes = any(entry.changes and entry.person != SETTINGS_KEY for entry in scenario.log.entries)
    return has_changes or any(judgements.has_judgements for judgements in scenario.all_judgements)


def get_prior_section_fillers(scenario: bc.Scenario) -> dict[str, SectionFiller]:
    """Return a section filler for each person's judgements and one for their pool, keyed by title."""
    if not scenario.experts:
        fillers: dict[str, SectionFiller] = {"The elicited prior": partial(_fill_judgement_section, "")}
    else:
        numbered = enumerate(scenario.scenarios_by_expert.items(), 1)
        fillers = {
            f"Answers: {name}": partial(_fill_expert_section, f"-{i}", expert_scenario)
            for i, (name, expert_scenario) in numbered
            if expert_scenario.has_judgements or name != bc.experts.GROUP_NAME
        }
    return fillers | {"The pool": _fill_pool_section}


def _fill_expert_section(suffix: str, expert_scenario: bc.Scenario, section: Section, _: bc.Scenario) -> None:
    _fill_judgement_section(suffix, section, expert_scenario)


def _fill_study_section(section: Section, scenario: bc.Scenario) -> None:
    study, data = scenario.study, scenario.data
    date_note = f"The elicitation took place on {study.date}." if study.date else "No date was recorded."
    section.texts += [*filter(None, [study.purpose]), date_note, f"The model is {scenario.formula}."]
    people = [(participant.name, participant.role) for participant in study.participants]
    people += [(expert.name, ": ".join(filter(None, ["Expert", expert.role]))) for expert in scenario.experts]
    if people:
        section.tables["participants"] = pd.DataFrame(people, columns=["name", "role"])
    columns = [data.response.column, *data.design.predictors]
    definitions = [(name, study.definitions.get(name, ""), scenario.units.get(name, "")) for name in columns]
    section.tables["definitions"] = pd.DataFrame(definitions, columns=["quantity", "definition", "unit"])


def _fill_judgement_section(suffix: str, section: Section, expert_scenario: bc.Scenario) -> None:
    """Add one person's judgements to `section`. `suffix` makes the names of their tables unique."""
    if not expert_scenario.informative:
        prior_name = "weak" if expert_scenario.uses_weak_prior else "noninformative"
        unused_note = " These answers are switched off." if expert_scenario.has_judgements else ""
        section.texts.append(f"The analysis uses the {prior_name} prior.{unused_note}")
    if expert_scenario.has_judgements or expert_scenario.informative:
        section.texts.append(elicitation_views.describe_variance_prior(expert_scenario))
    if not expert_scenario.guesses:
        return
    section.tables[f"elicitation{suffix}"] = elicitation_views.build_judgement_table(expert_scenario)
    if len(revisions := elicitation_views.build_revision_table(expert_scenario)):
        section.tables[f"revisions{suffix}"] = revisions
    if not expert_scenario.used_indices:
        return
    section.tables[f"as-fitted{suffix}"] = elicitation_views.build_fitted_guess_table(expert_scenario)
    # The feedback uses the values at the end of the interview, ignoring later slider changes.
    findings = prior_feedback.build_feedback(bc.interview.restore_elicited_values(expert_scenario))
    feedback_texts = (
        f"Guess {finding.guesses[0] + 1}: {finding}" if finding.guesses else str(finding)
        for finding in findings
    )
    heading = (
        "Feedback before the changes by hand"
        if elicitation_views.has_manual_adjustments(expert_scenario)
        else "Feedback"
    )
    warnings, notes = elicitation_views.describe_review(
        expert_scenario, bc.review(expert_scenario.data, expert_scenario.elicited_prior)
    )
    section.texts += [*(f"{heading}. {text}" for text in feedback_texts), *warnings, *notes]
    batch = ScenarioBatch([expert_scenario])
    design = expert_scenario.data.design
    section.figures += [
        elicitation_views.build_prior_coefficient_figure(batch, batch, indices)
        for indices in paginate_indices(len(design.names), 5)
    ]
    grids = (bc.path_along(expert_scenario.data, name) for name in design.predictors[:_MAX_EFFECT_PLOTS])
    section.figures += [
        effect_views.build_prior_effect_figure(grid, batch, batch)
        for grid in grids
        if expert_scenario.elicited_prior.is_difference.sum() < len(expert_scenario.used_indices)
    ]


def _fill_pool_section(section: Section, scenario: bc.Scenario) -> None:
    batch = ScenarioBatch([scenario])
    if scenario.experts:
        section.texts.append(f"The analysis uses {_describe_active_prior(scenario)}.")
        comparison = expert_views.ExpertComparison.from_scenario(scenario)
        section.texts += comparison.disagreements
        section.figures += [
            comparison.build_figure(indices, batch)
            for indices in paginate_indices(len(comparison.cases), comparison.page_size)
        ]
    section.texts += [
        str(finding) for finding in scenario.findings if finding.kind in ("not pooled", "not robust")
    ]
    if batch.mixture.member_names:
        section.tables["weights"] = expert_views.build_weight_table(batch)
        section.figures.append(expert_views.build_weight_figure(batch))


def _describe_active_prior(scenario: bc.Scenario) -> str:
    if not (scenario.informative and scenario.prior and scenario.prior.is_informative):
        return f"the {'weak' if scenario.uses_weak_prior else 'noninformative'} prior"
    if len(scenario.contributing_scenarios) > 1:
        total = sum(map(scenario.get_expert_weight, scenario.pool_members))
        weights_text = format_list(
            (format_percent(scenario.get_expert_weight(name) / total) for name in scenario.pool_members), 30
        )
        count_text = format_count(len(scenario.pool_members), "expert prior")
        description = f"a linear pool of {count_text}, with weights of {weights_text}"
    else:
        description = (
            "the elicited prior" if scenario.pooled or not scenario.experts else "the group's consensus prior"
        )
    if scenario.robust and scenario.pool_members:
        description += (
            f", mixed with a robust part of weight {format_number(scenario.robust)} (Schmidli et al., 2014)"
        )
    return description


def _fill_sample_size_section(section: Section, scenario: bc.Scenario) -> None:
    if plan := scenario.planning.planned:
        sample_size = study_planning.get_planned_size(plan)
        figure = planning_views.build_plan_figure(plan)
        section.texts.append(planning_views.describe_plan(plan))
    elif question_views.encode_leading_question(scenario)[0] and scenario.informative:
        sample_size = study_planning.compute_sample_size(scenario)
        figure = planning_views.build_scenario_assurance_figure(scenario, sample_size)
        if not scenario.is_blind:
            section.texts.append(
                "No size from before the data is on record. This is for rows like these, under today's prior."
            )
        section.texts.append(study_planning.describe_success(scenario))
    else:
        return
    section.texts.append(figure.caption)
    section.figures.append(replace(figure, caption="The chance of success, by the number of rows."))
    section.tables["assurance"] = sample_size.table[::5].round(4)


def _fill_log_section(section: Section, scenario: bc.Scenario) -> None:
    if scenario.log.omitted_count:
        count_text = format_count(scenario.log.omitted_count, "early entry", "early entries")
        section.texts.append(
            f"The log has passed its limit, and does without {count_text} that decided no claim."
        )
    if scenario.log.entries:
        section.tables["changes"] = log_views.build_table(scenario)


def _fill_blinding_section(section: Section, scenario: bc.Scenario) -> None:
    section.texts += log_views.describe_blinding(scenario)
    if scenario.source.ranges:
        section.texts.append("There are no data yet, only the predictors' ranges.")
    else:
        state = "hidden" if scenario.hide_responses else "in view"
        section.texts.append(
            f"The data are {scenario.source.title}, with the digest {scenario.source.data_digest}. Their "
            f"responses are now {state}."
        )
    section.texts.append(f"Made with Bayes Lab {bc.__version__}.")


def build_methods_paragraph(scenario: bc.Scenario) -> str:
    """Return a methods paragraph for a paper, claiming only what the judgements and the log support."""
    expert_scenarios = [
        expert_scenario
        for name, expert_scenario in scenario.scenarios_by_expert.items()
        if expert_scenario.has_judgements and (name != bc.experts.GROUP_NAME or not scenario.experts)
    ]
    guesses = [
        guess
        for expert_scenario in expert_scenarios
        for guess in expert_scenario.guesses
        if not guess.is_blank
    ]
    removed_count = len(log_views.get_removed_experts(scenario))
    expert_count = len(expert_scenarios) + removed_count
    experts_text = format_count(expert_count, "expert") + (", separately," if expert_count > 1 else "")
    masses = sorted(
        {f"{guess.mass:.0%}" for guess in guesses if {"low", "high"} <= guess.elicited_values.keys()}
    )
    steps = []
    if any(guess.least is not None for guess in guesses):
        steps.append("plausible limits")
    steps.append("a best guess")
    if masses:
        steps.append(f"a central {format_list(masses, conjunction='or')} range")
    kinds = []
    if any(guess.baseline is None for guess in guesses):
        kinds.append("the mean response at given cases")
    if any(guess.baseline is not None for guess in guesses):
        kinds.append("differences between cases")
    sentences = []
    if guesses:
        sentences.append(f"We asked {experts_text} for {format_list(steps)} for {format_list(kinds)}.")
    if any(
        expert_scenario.largest is not None and not expert_scenario.is_inferred
        for expert_scenario in expert_scenarios
    ):
        sentences.append(
            "The noise was elicited as the 95th percentile of single observations about a given mean."
        )
    if removed_count:
        sentences.append(f"The answers of {format_count(removed_count, 'expert')} were later removed.")
    used_count = sum(len(expert_scenario.used_indices) for expert_scenario in expert_scenarios)
    if unused_count := len(guesses) - used_count:
        sentences.append(f"{format_count(unused_count, 'guess is', 'guesses are')} left out of the prior.")
    sentences += log_views.describe_for_methods(log_updates.sync_log(scenario))
    if any(judgements.has_judgements for judgements in scenario.all_judgements):
        sentences.append(
            "The answers were expressed as pseudo-observations in a conjugate normal–inverse-gamma prior."
        )
    if any(guess.own_d for guess in guesses):
        sentences.append(
            "Their weights were chosen so that each stated range holds under the prior's marginal t "
            "distribution, and were lowered where answers overlap."
        )
    if any(map(elicitation_views.has_manual_adjustments, expert_scenarios)):
        sentences.append("Some values were afterwards set by hand, as the record shows.")
    if scenario.experts and scenario.scenarios_by_expert[bc.experts.GROUP_NAME].has_judgements:
        sentences.append("The group then agreed a consensus prior.")
    with suppress(bc.InputError):
        sentences.append(f"The analysis uses {_describe_active_prior(scenario)}.")
    return " ".join([*sentences, f"Computations were made with Bayes Lab {bc.__version__}."])


def _fill_methods_section(section: Section, scenario: bc.Scenario) -> None:
    section.texts.append(build_methods_paragraph(scenario))
