"""Tests that every page and tab renders on seeded random scenarios, including large models."""

import os
import random
from contextlib import suppress

import pytest
from streamlit.testing.v1 import AppTest

import bayes_core as bc
from bayes_core.elicitation import suggested_comparisons
from bayes_core.priors.prior_base import Prior
from bayes_core.scenario.edits import row_edits
from bayes_ui.layout import background_tasks
from bayes_ui.session.browser_tab import BrowserTab
from bayes_ui.session.session_state import Session
from bayes_ui.web import assets
from tests.harness import ROOT

EXAMPLES = ["diabetes64", "crime", "births", "penguins", "trees", "teeth"]
PAGES = ["explore", "data", "elicit", "models", "predict", "check", "lectures"]


def add_guesses(scenario, rng):
    weak_prior = bc.weak_prior(scenario.data)
    column = scenario.data.response.column
    guesses = [
        bc.Guess(case={name: value for name, value in case.items() if name != column}, value=case[column])
        for case in weak_prior.cases.to_dict("records")
    ]
    guesses = guesses if rng.random() < 0.7 else guesses[:2]
    return scenario.replace(guesses=guesses, a=weak_prior.a, b=weak_prior.b, informative=True)


def add_question(scenario, rng):
    case, baseline = suggested_comparisons.make_default_comparison(
        scenario.data, rng.choice(scenario.data.design.predictors)
    )
    return scenario.with_question(bc.Question(case=case, baseline=baseline, below=rng.random() < 0.5))


def add_experts(scenario, rng):
    scenario = bc.experts.with_expert(bc.experts.with_expert(add_guesses(scenario, rng)))
    return add_guesses(scenario, rng)


def add_filter(scenario, rng):
    name, (low, _, _) = rng.choice(sorted(scenario.data.ranges.items()))
    return row_edits.with_weights_and_filters(scenario, None, [bc.Filter(column=name, without=[low])])[0]


FEATURES = [
    add_guesses,
    add_experts,
    add_filter,
    lambda scenario, _: scenario.replace(robust=0.2),
    lambda scenario, _: scenario.replace(informative=False, weak=True),
    lambda scenario, _: scenario.replace(averaged=True, threshold=20),
    lambda scenario, _: scenario.replace(left_out=[2, 5, 7]),
    lambda scenario, _: scenario.with_pin(),
    lambda scenario, _: scenario.replace(test_rows=bc.Source.of(scenario.table[::3])),
    lambda scenario, _: scenario.replace(uploaded_cases=bc.Source.of(scenario.table[:4])),
    lambda scenario, _: scenario.replace(lessons=[bc.Lesson(steps=[bc.Step(view="question")])]),
    lambda scenario, rng: scenario.with_models(prior=rng.choice(list(Prior.registry))),
]


def build_scenario(seed):
    rng = random.Random(seed)
    scenario = add_question(bc.example(EXAMPLES[seed % len(EXAMPLES)]), rng)
    for add_feature in rng.sample(FEATURES, 6 if seed else 0):
        with suppress(bc.InputError):
            scenario = add_feature(scenario, rng)
    return scenario.replace(hide_responses=seed % 5 == 4)


def run_page(path):
    import runpy
    from types import SimpleNamespace

    from bayes_ui.layout import page_shell

    title = path.stem.title()
    page_shell.run_page(
        SimpleNamespace(title=title, url_path=path.stem, run=lambda: runpy.run_path(str(path))), []
    )


@pytest.mark.parametrize("seed", range(1 + len(EXAMPLES) * int(os.environ.get("FUZZ_ROUNDS", 1))))
@pytest.mark.slow
def test_every_page_and_tab_renders_without_exception(seed, monkeypatch):
    # AppTest has no browser, so custom components are replaced by stubs.
    monkeypatch.setattr(assets, "get_component", lambda name: lambda **_: None)
    browser_tab, visited = BrowserTab("", Session(build_scenario(seed))), set()
    view = browser_tab.session.view
    for page in PAGES:
        app = AppTest.from_function(run_page, args=[ROOT / f"pages/{page}.py"], default_timeout=120)
        pending = [{}]
        app.session_state["visit"] = browser_tab
        if page == "check":
            pending += [
                {"check tab": "Sensitivity", "vary": name} for name in ("weight", "robust", "g", "scale")
            ]
        while pending:
            choices = pending.pop()
            view.selections |= choices
            view.rendered_tabs.clear()
            app.run()
            assert [error.value for error in app.exception] == [], (page, choices)
            for group in app.get("tab_container"):
                labels = [tab.label for tab in group.children.values()]
                key = next(key for key, label in view.rendered_tabs.items() if label in labels)
                unvisited = [label for label in labels if (key, label) not in visited]
                visited.update((key, label) for label in unvisited)
                pending += [choices | {key: label} for label in unvisited]
    assert len(visited) > (20 if browser_tab.session.scenario.is_blind else 35)
    if job := browser_tab.session.get_state(background_tasks.TaskState).job:
        job[1].cancel()
