"""Tests of notes on omitted or substituted priors, and of the direction of slope guesses."""

import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core import interview
from bayes_core.elicitation import suggested_comparisons
from bayes_core.scenario.edits import model_changes
from tests.scenario.test_interview import ONE_EXPERT

CARS = bc.example("mtcars")


@pytest.mark.parametrize(
    ("scenario", "fit_kinds", "comparison_kinds"),
    [
        (CARS, [], []),
        (CARS.with_guess(1, value=None), ["unfinished"], ["g-prior instead"]),
        (CARS.with_guess(1, active=False), ["switched off"], ["g-prior instead"]),
        (CARS.replace(guesses=[]), [], ["g-prior instead"]),
        (CARS.replace(informative=False, weak=True), ["all switched off", "weak"], []),
        (CARS.replace(a=0, b=0, robust=0.2), ["not robust"], []),
    ],
)
def test_fit_and_compare_report_omitted_or_substituted_priors(scenario, fit_kinds, comparison_kinds):
    assert [finding.kind for finding in scenario.fit().findings] == fit_kinds
    assert {finding.kind for finding in scenario.compare().findings} == {*fit_kinds, *comparison_kinds}
    assert scenario.fit().summary().notes == scenario.fit().notes


def test_comparison_under_weak_prior_warns_of_arbitrary_width():
    assert "arbitrary width" in bc.compare(CARS.data, bc.weak_prior(CARS.data)).notes[0]


def test_review_reports_symmetrized_interval():
    cases = {"wt": [2, 4], "mpg": [20, 15]}
    prior = bc.prior_from_answers(ONE_EXPERT.data, cases, [19, 12], [35, 18], 40, level=0.5)
    interview_prior = interview.with_answer(ONE_EXPERT, 0, best=20, low=19, high=35, mass=0.5).prior
    for candidate in (prior, interview_prior):
        assert bc.review(ONE_EXPERT.data, candidate).notes == [
            "Guess 1's range, 19 to 35, is lopsided. The prior is symmetric about the best guess, and holds "
            "50% from 12 to 28."
        ]


def test_new_slope_guess_uses_contrast_of_matching_question():
    data = bc.example("anorexia").data
    question = bc.Question(case={"arm": "control"}, baseline={"arm": "therapy"})
    case, baseline = suggested_comparisons.choose_comparison(
        data, "arm", [question, bc.Question(coefficient="baseline")]
    )
    assert (case["arm"], baseline) == ("control", {"arm": "therapy"})
    assert suggested_comparisons.choose_comparison(
        data, "baseline", [question]
    ) == suggested_comparisons.make_default_comparison(data, "baseline")


@pytest.mark.parametrize("is_log", [False, True])
def test_swapping_case_and_baseline_preserves_posterior(is_log):
    scenario = ONE_EXPERT.revealed()
    if is_log:
        scenario = model_changes.with_formula(scenario, "log(mpg) ~ wt")[0]
        scenario = interview.with_answer(scenario, 1, best=0.8, low=0.5, high=1.28)
    swapped = interview.swap_cases(scenario, 1)
    assert (swapped.guesses[1].case, swapped.guesses[1].baseline) == ({"wt": 3}, {"wt": 4})
    assert_allclose(
        interview.restore_elicited_values(swapped).fit().coefficients(), scenario.fit().coefficients()
    )
