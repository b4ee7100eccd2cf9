"""These links are within every documented limit, but are the most expensive for a server to open."""

import itertools

import numpy as np

import bayes_core as bc


def build_wide_model(power):
    """Return the diabetes example with all interactions up to order `power`, under the weak prior."""
    return bc.example("diabetes").replace(formula=f"progression ~ .^{power}", informative=False, weak=True)


def build_pool(degree, expert_count, predictor_count=2):
    """Return a scenario with a polynomial surface of `degree` and a pool of `expert_count` experts.

    The experts' guesses are identical, so that the link compresses to within its length limit.
    """
    scenario = bc.example("diabetes")
    names = [name for name, values in scenario.table.items() if values.nunique() > 20][:predictor_count]
    formula = "progression ~ " + " * ".join(f"poly({name}, {degree})" for name in names)
    grids = [np.quantile(scenario.table[name], np.linspace(0, 1, degree + 1)).round(1) for name in names]
    cases = [dict(zip(names, values, strict=True)) for values in itertools.product(*grids)]
    judgements = {"guesses": [bc.Guess(case=case, value=150) for case in cases], "a": 2, "b": 6000}
    experts = [bc.Expert(name="0"), *(bc.Expert(name=str(i), **judgements) for i in range(1, expert_count))]
    pool = scenario.replace(
        formula=formula, **judgements, experts=experts, speaker=0, robust=0.1, informative=True
    )
    return pool.with_question(bc.Question(case=cases[1], baseline=cases[0]))


def add_lesson(scenario, view, control):
    """Return `scenario` with a one-step lesson that shows `view` and varies `control`."""
    return scenario.replace(lessons=[bc.Lesson(steps=[bc.Step(view=view, control=control)])])


def build_costly_links():
    """Return ten tuples of a page's path, a query string, and the tab to select.

    The tab is None, or the key of the tab container and the tab's label.
    """
    pool, wide_pool = build_pool(7, 30), build_pool(4, 10, 3)
    simulated = pool.replace(planning=pool.planning.replace(use_prior=True))
    pages = [
        ("lectures", add_lesson(build_wide_model(4), "fit", "rows"), None),
        ("lectures", add_lesson(build_wide_model(4), "densities", "rows"), None),
        ("lectures", add_lesson(wide_pool, "question", "rows"), None),
        ("", build_wide_model(4), None),
        ("models", build_wide_model(3), None),
        ("models", bc.example("diabetes64").with_models(prior="hyper-g"), None),
        ("elicit", simulated, ("step", "How many rows?")),
        ("elicit", wide_pool, ("step", "Experts")),
        ("check", pool, None),
        ("", build_pool(8, 30), None),
    ]
    return [(page, f"lesson=my-1&s={bc.to_link(scenario)}", tab) for page, scenario, tab in pages]
