"""Tests results against reference values.

The values come from R (base R, TeachingDemos, pscl, BAS, BayesFactor) or from the t density of y.
"""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.teaching import course_script


def assert_close(actual, expected, decimals):
    assert_allclose(np.asarray(actual, dtype=float), expected, rtol=0, atol=0.51 * 10.0**-decimals)


def test_oxygen_noninformative_posterior_matches_reference():
    # The expected intervals come from R: confint(lm(uptake ~ aerobic * age)).
    posterior = bc.example("oxygen").fit()
    expected = [
        [-51.2939459, 14.1476364, -79.5475988, -23.0402931],
        [13.1070904, 18.2003624, -23.2400919, 49.4542727],
        [2.0947027, 0.6077865, 0.8809178, 3.3084876],
        [-0.3182438, 0.7503343, -1.8167051, 1.1802175],
    ]
    assert_close(posterior.coefficients(), expected, 7)
    assert list(posterior.coefficients().index) == ["Intercept", "aerobic", "age", "aerobic:age"]
    assert_close(posterior.variance()["median"], 9.305376, 6)
    assert_close(posterior.variance()[["hpd_lower", "hpd_upper"]], [2.74295, 25.2855], 4)


EXPERT_PRIOR_RESULTS = {
    "automobiles": (
        [
            [43.2037643, 40.9157629, 45.4917657],
            [-0.00865317, -0.02113055, 0.00382421],
            [-0.03535299, -0.05956661, -0.01113937],
            [-0.00495310, -0.00629940, -0.00360680],
        ],
        [365, 16.3462929, 16.4363551, 16.3761940],
        [14.10375, 18.87233, 14.25907, 19.08042, -1041.526948],
    ),
    "mtcars": (
        [
            [37.8194233, 33.5751756, 42.0636709],
            [0.00175420, -0.01925652, 0.02276491],
            [-0.03241642, -0.05655562, -0.00827721],
            [-4.15824547, -6.28940286, -2.02708808],
        ],
        [33, 7.6051821, 8.0958391, 7.7614025],
        [4.52775, 12.33983, 5.10054, 13.97564, -89.370539],
    ),
}


@pytest.mark.parametrize("name", EXPERT_PRIOR_RESULTS)
def test_expert_prior_posterior_matches_reference(name):
    posterior = bc.example(name).fit()
    coefficients, variance_summary, intervals = EXPERT_PRIOR_RESULTS[name]
    assert_close(posterior.coefficients()[["estimate", "lower", "upper"]], coefficients, 7)
    assert_close([posterior.df, posterior.s, *posterior.variance()[["mean", "median"]]], variance_summary, 7)
    hpd_columns = ["hpd_lower", "hpd_upper"]
    assert_close(
        [
            *posterior.variance()[hpd_columns],
            *course_script.invert_precision_summary(posterior)[hpd_columns],
            posterior.log_marginal,
        ],
        intervals,
        5,
    )


def test_expert_prior_mean_matches_reference():
    assert_allclose(bc.example("automobiles").fit().prior_mean, [82.5, 0.325, -1.5625, 0.025])


@pytest.mark.parametrize(
    ("d", "inclusion"), [(4, [0.1101324, 0.6858657, 0.9909523]), (0.25, [0.0567931, 0.1015627, 0.9998622])]
)
def test_mtcars_inclusion_under_expert_prior_matches_reference(d, inclusion):
    cars = bc.example("mtcars")
    comparison = bc.compare(cars.data, cars.prior.replace(d=d), model_prior="uniform")
    assert_close(comparison.inclusion, inclusion, 7)
    assert comparison.log_marginal(["disp", "hp", "wt"]) == pytest.approx(
        bc.fit(cars.data, cars.prior.replace(d=d)).log_marginal
    )


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (bc.GPrior(), [0.3570541, 0.9390993, 0.9911713, 19.8401331]),
        (bc.ZellnerSiow(), [0.2882886, 0.9298175, 0.9905336, 19.1473855]),
        (bc.HyperG(), [0.3135402, 0.9301082, 0.9900126, 18.0827912]),
    ],
)
def test_mtcars_comparison_under_default_priors_matches_reference(prior, expected):
    comparison = bc.compare(bc.example("mtcars").data, prior)
    top = comparison.top(8)
    assert_close(
        [*comparison.inclusion, top.loc[top["terms"].map(len) == 3, "log_bayes_factor"].item()], expected, 7
    )


def test_mtcars_model_averaged_means_match_reference():
    assert_close(
        bc.compare(bc.example("mtcars").data).coefficients()["estimate"][1:],
        [-0.00105977, -0.02871610, -3.7313680],
        7,
    )


def test_oxygen_comparison_under_hoff_prior_matches_reference():
    expected = {
        (): (-44.332717, 0.0002283),
        ("aerobic",): (-42.353330, 0.0016524),
        ("age",): (-37.657666, 0.1808951),
        ("aerobic", "age"): (-36.417331, 0.6253129),
        ("aerobic", "age", "aerobic:age"): (-37.598550, 0.1919113),
    }
    comparison = bc.compare(bc.example("oxygen").data, bc.HoffPrior(), model_prior="uniform")
    probabilities = dict(comparison.rank_models(16))
    assert probabilities.keys() == expected.keys()
    assert_close(
        [(comparison.log_marginal(terms), probabilities[terms]) for terms in expected],
        list(expected.values()),
        6,
    )


@pytest.mark.parametrize(
    ("name", "inclusion"),
    [
        ("oxygen", [0.9758883, 0.5406936, 0.9725149, 0.4866384]),
        ("mtcars", [1, 0.3432292, 0.4687903, 0.8126709]),
    ],
)
def test_all_subsets_match_reference_and_course_gibbs_sampler(name, inclusion):
    options = {"model_prior": "uniform", "heredity": False, "free_intercept": True}
    comparison = bc.compare(bc.example(name).data, bc.HoffPrior(), **options)
    assert_close(comparison.inclusion, inclusion, 7)
    visit_counts = Counter(course_script.run_gibbs_sampler(comparison))
    assert (
        max(
            abs(visit_counts[terms] / course_script.SCAN_COUNT - probability)
            for terms, probability in comparison.rank_models(16)
        )
        < 0.025
    )


def test_hoff_prior_is_not_invariant_to_response_shift():
    table = bc.example("mtcars").table.assign(mpg=lambda cars: cars["mpg"] + 273)
    options = {"model_prior": "uniform", "free_intercept": True}
    ((terms, probability),) = bc.compare(
        bc.Regression("mpg ~ disp + hp + wt", table), bc.HoffPrior(), **options
    ).rank_models(1)
    assert terms == ("Intercept",)
    assert_close(probability, 0.716, 3)


def test_us_crime_comparison_matches_bas():
    # The expected values come from R: bas.lm(prior = "g-prior", alpha = 47, modelprior = uniform()).
    comparison = bc.compare(bc.example("crime").data, model_prior="uniform")
    first_inclusions = [0.850362, 0.230689, 0.977586, 0.665487, 0.421580, 0.156742, 0.160330, 0.330184]
    assert_close(
        comparison.inclusion,
        [*first_inclusions, 0.679293, 0.208261, 0.599608, 0.312484, 0.997481, 0.896334, 0.333349],
        6,
    )
    assert comparison.best == tuple(f"log({name})" for name in ("M", "Ed", "Po1", "NW", "U2", "Ineq", "Prob"))
    assert_close(comparison.top(1)["probability"], [0.0246958], 7)


def test_course_script_summaries_match_reference():
    oxygen, automobiles = bc.example("oxygen").fit(), bc.example("automobiles").fit()
    sd_intervals = course_script.compute_sd_intervals(oxygen)
    assert_close(sd_intervals["lower"], [-83.9184541, -28.8630205, 0.6931446, -2.0485178], 7)
    assert_close(sd_intervals["upper"], [-18.6694378, 55.0772014, 3.4962608, 1.4120303], 7)
    assert_close(sd_intervals["mass"], [0.971] * 4, 3)
    assert_close(
        course_script.summarize_variance_with_reduced_df(oxygen)[["median", "hpd_lower", "hpd_upper"]],
        [10.769279, 2.87210, 31.8256],
        4,
    )
    expected = [
        [1.16456192, 40.9212649, 45.4862637],
        [0.00635082, -0.02110055, 0.00379421],
        [0.01232441, -0.05950838, -0.01119759],
        [0.00068525, -0.00629616, -0.00361004],
    ]
    assert_close(course_script.compute_fixed_precision_intervals(automobiles), expected, 7)
