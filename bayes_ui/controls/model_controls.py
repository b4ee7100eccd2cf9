"""These controls edit the settings of the model comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

import bayes_core as bc
from bayes_core.app_api import Prior, format_model_name, formula_builder, scenario_parameters
from bayes_ui.controls import prior_controls
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Change, Group, Row, Widget

_NUMBER_FIELDS = {
    "nu0": ("nu0", "Worth of the noise guess, ν₀"),
    "s0_squared": ("s0", "s₀² (empty: each model's own)"),
}
_MODEL_PRIOR_LABELS = {"beta-binomial": "Beta-binomial", "uniform": "Uniform", "bernoulli": "Bernoulli"}
_METHOD_LABELS = {"auto": "Exact if affordable", "enumerate": "Always exact", "gibbs": "Gibbs sampler"}


@dataclass
class _ModelDraft:
    """The draft holds the terms of a model that is not yet in the list of allowed models."""

    terms: Sequence[str] = ()


def _make_model_setter(name: str) -> Change:
    def set_value(scenario: bc.Scenario, value: object) -> bc.Scenario:
        updated = scenario.with_models(**{name: value})
        # An invalid value is rejected at its input, so that it cannot break the comparison on other pages.
        _ = updated.models.default_prior
        return updated

    return set_value


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the panel for the coefficient prior, the model prior, the search and the allowed models."""
    settings = scenario.models
    try:
        prior = scenario.coefficient_prior
        is_user_prior = prior is scenario.prior
    except bc.InputError:
        prior = bc.PseudoObservations({})
        is_user_prior = settings.prior == "own"
    titles = {
        "own": "Your own (g-prior for now)" if settings.prior == "own" and not is_user_prior else "Your own"
    }
    titles |= {key: prior_class.title for key, prior_class in Prior.registry.items()}
    widgets = [
        toolkit.build_select("prior", "Coefficients", settings.prior, _make_model_setter("prior"), titles)
    ]
    if is_user_prior:
        if scenario.uses_selected_judgements and len(scenario.contributing_scenarios) == 1:
            widgets.append(prior_controls.build_effective_size_slider(scenario))
        widgets.append(prior_controls.build_robust_slider(scenario))
    else:
        slider_builders = {"g": prior_controls.build_g_slider, "scale": prior_controls.build_scale_slider}
        widgets += [
            slider_builders[name](scenario)
            for name in prior.get_parameters(scenario.data)
            if name in slider_builders
        ]
    for name, (key, label) in _NUMBER_FIELDS.items():
        if hasattr(prior, name):
            widgets.append(
                toolkit.build_number_input(key, label, getattr(settings, name), _make_model_setter(name))
            )
    widgets.append(
        toolkit.build_select(
            "model prior",
            "Models",
            settings.model_prior,
            _make_model_setter("model_prior"),
            _MODEL_PRIOR_LABELS,
        )
    )
    if settings.model_prior == "bernoulli":
        widgets.append(
            toolkit.build_slider(
                scenario_parameters.get_inclusion_parameter, scenario, "Chance that a term is in"
            )
        )
    widgets.append(
        toolkit.build_select(
            "method", "Search", settings.method, _make_model_setter("method"), _METHOD_LABELS
        )
    )
    if settings.method != "enumerate":
        widgets.append(
            toolkit.build_number_input("seed", "Sampler's seed", settings.seed, _make_model_setter("seed"))
        )
    widgets.append(
        toolkit.build_checkbox(
            "heredity",
            "Interactions and powers need their parts",
            settings.heredity,
            _make_model_setter("heredity"),
        )
    )
    can_drop_intercept = prior.can_drop_intercept and scenario.data.design.formula.intercept
    if can_drop_intercept:
        widgets.append(
            toolkit.build_checkbox(
                "intercept",
                "The intercept may be dropped",
                settings.free_intercept,
                _make_model_setter("free_intercept"),
            )
        )
    terms = scenario.data.design.term_names
    if can_drop_intercept and settings.free_intercept:
        terms = [formula_builder.INTERCEPT, *terms]
    return [
        Group([Row([widget]) for widget in widgets], "form"),
        Group(
            [_build_forced_terms_row(scenario, terms), *_build_allowed_model_rows(scenario, terms)],
            "table short",
        ),
    ]


def _build_forced_terms_row(scenario: bc.Scenario, terms: Sequence[str]) -> Row:
    forced_terms = scenario.models.always
    return Row(
        toolkit.build_multiselect(
            "always",
            "In every model",
            forced_terms,
            terms,
            lambda current, names: current.with_models(always=names),
        )
    )


def _build_allowed_model_rows(scenario: bc.Scenario, terms: Sequence[str]) -> list[Row]:
    among = scenario.models.among
    draft = get_session().get_state(_ModelDraft)
    draft_terms = [term for term in draft.terms if term in terms]

    def add_model(current: bc.Scenario) -> bc.Scenario:
        draft.terms = ()
        return current.with_models(among=[*current.models.among, draft_terms])

    def build_remove_button(i: int) -> Widget:
        return toolkit.build_remove_button(
            f"unlist {i}",
            "Remove this model",
            lambda current: current.with_models(among=among[:i] + among[i + 1 :]),
        )

    term_widgets = toolkit.build_multiselect(
        "draft",
        "Allow only listed models",
        draft_terms,
        terms,
        lambda _, names: setattr(draft, "terms", names),
    )
    rows = [
        Row(
            [
                *term_widgets,
                toolkit.build_button(
                    "list", "List this model" if draft_terms else "List the empty model", add_model
                ),
            ]
        )
    ]
    return rows + [
        Row([toolkit.build_label(f"listed {i}", format_model_name(names)), build_remove_button(i)])
        for i, names in enumerate(among)
    ]
