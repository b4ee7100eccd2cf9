"""The Explore page has a panel for the whole prior, which a single slider replaces while presenting."""

from functools import partial

import bayes_core as bc
from bayes_core.app_api import prior_archive, question_encoding, scenario_parameters
from bayes_ui.controls import expert_controls, interview_controls, prior_controls
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget


def _get_prior_title(scenario: bc.Scenario) -> str:
    is_illustrative = scenario.source.example == "births" and not prior_archive.has_user_prior(
        scenario, "births"
    )
    return "An illustrative prior" if is_illustrative else "Your guesses"


def _with_weak_prior(scenario: bc.Scenario, is_enabled: bool) -> bc.Scenario:
    updated = scenario.replace(
        weak=is_enabled,
        informative=not is_enabled and bool(scenario.guesses or scenario.a or scenario.experts),
    )
    _ = updated.prior  # This raises InputError if the weak prior cannot be scaled to the data.
    return updated


def _build_header_group(scenario: bc.Scenario, pager: list[Widget]) -> Group:
    expert_selects = list(
        map(toolkit.hide_label, interview_controls.build_expert_select(scenario, "Whose guesses"))
    )
    add_button = toolkit.build_button(
        "add", "Add a guess", lambda current: prior_controls.with_suggested_guesses(current, 1)
    )
    slope_menu = prior_controls.build_difference_menu(scenario, "Add a slope…")
    title = expert_selects or [toolkit.build_tag("prior", _get_prior_title(scenario))]
    return Group([Row([*title, add_button, *slope_menu, *pager])], "strip tight")


def _build_judgement_groups(scenario: bc.Scenario, page_indices: range) -> list[Group]:
    rows = [
        prior_controls.build_guess_row(
            scenario,
            i,
            prior_controls.build_guess_slider(scenario, i),
            prior_controls.build_d_slider(scenario, i),
        )
        for i in page_indices
    ]
    empty_message = "No guesses yet. Click in the picture to add one, or let the Elicit page ask for them."
    weight_sliders = [prior_controls.build_effective_size_slider(scenario)] if scenario.guesses else []
    if scenario.speaker is not None and len(scenario.contributing_scenarios) > 1:
        weight_sliders = [
            toolkit.build_slider(
                scenario_parameters.get_effective_sample_size_parameter, scenario, "All, in rows"
            ),
            expert_controls.build_weight_slider(scenario, scenario.speaker),
        ]
    weight_rows = [Row(weight_sliders)] if weight_sliders else []
    dim_class = "" if scenario.uses_selected_judgements else " dim"
    groups = [
        Group(
            rows or [Row([toolkit.build_static_text("empty", empty_message)])], f"table guesses{dim_class}"
        ),
        Group([*weight_rows, prior_controls.build_variance_row(scenario)], dim_class),
    ]
    if scenario.uses_selected_judgements:
        return groups
    return [prior_controls.enable_prior_on_edit(group, select_aggregation=True) for group in groups]


def render_prior_panel(scenario: bc.Scenario) -> None:
    """Render the controls for the guesses, the variance prior, the kind of prior and the credible level."""
    page_indices, pager = prior_controls.paginate_guesses(scenario)
    is_noninformative = not scenario.informative and not scenario.uses_weak_prior
    toggles = [
        toolkit.build_checkbox(
            "flat",
            "Noninformative prior",
            is_noninformative,
            lambda current, is_checked: current.replace(informative=not is_checked, weak=False),
        ),
    ]
    if not scenario.is_blind:
        toggles.append(
            toolkit.build_checkbox("weak", "Weak prior", scenario.uses_weak_prior, _with_weak_prior)
        )
    toggles.append(toolkit.build_button("no noise", "Clear noise", lambda current: current.replace(a=0, b=0)))
    sliders = [prior_controls.build_level_slider(scenario)]
    if scenario.informative:
        sliders.append(prior_controls.build_robust_slider(scenario))
    footer = Group([Row(sliders), Row(toggles)], "tight")
    toolkit.render_panel(
        "explore",
        _build_header_group(scenario, pager),
        *_build_judgement_groups(scenario, page_indices),
        footer,
    )


def render_presentation_slider(scenario: bc.Scenario) -> None:
    """Render one slider, and a drop-down that selects its parameter."""
    sliders = (
        {"All weights": prior_controls.build_effective_size_slider(scenario)} if scenario.guesses else {}
    )
    for i in scenario.used_indices[:12]:
        guess = scenario.guesses[i]
        sliders[f"Guess {i + 1}"] = toolkit.build_slider(
            partial(scenario_parameters.get_guess_parameter, index=i),
            scenario,
            question_encoding.format_case(scenario.data.design, guess.case, guess.baseline),
        )
        sliders[f"Weight {i + 1}"] = prior_controls.build_d_slider(scenario, i)
    sliders |= dict(zip(("Noise a", "Noise b"), prior_controls.build_variance_sliders(scenario), strict=True))
    if not scenario.uses_selected_judgements:
        sliders = {}
    if scenario.informative:
        sliders["Robust part"] = prior_controls.build_robust_slider(scenario)
    sliders["Level"] = prior_controls.build_level_slider(scenario)
    name, select = toolkit.build_view_select("presented control", "Move", list(sliders))
    toolkit.render_panel("presented", Group([Row([select, sliders[name]])], "main-control"))
