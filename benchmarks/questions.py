"""`questions` times differences, the data-dependent priors on coefficients, and predictive scores."""

from functools import partial

import bayes_core as bc
from benchmarks.utils import (
    format_duration,
    format_markdown_table,
    measure_interleaved,
    measure_seconds,
    simulate_table,
)

_SHAPES = (
    ("y ~ x0", 30, 1, 0),
    ("y ~ poly(x0, 3) * c0 + scale(x1) + I(x2 / x3)", 5000, 4, 1),
    ("y ~ .", 100_000, 12, 2),
    ("y ~ .", 2000, 100, 0),
)


def _measure_differences():
    for formula, row_count, numeric_count, categorical_count in _SHAPES:
        data = bc.Regression(formula, simulate_table(row_count, numeric_count, categorical_count))
        cases = simulate_table(2000, numeric_count, categorical_count, seed=1).drop(columns="y")
        first_cases, second_cases = cases[:1000], cases[1000:]
        fits = {"one model": bc.fit(data)}
        if numeric_count < 20:
            fits["averaged"] = bc.compare(data)
        for name, fit in fits.items():
            repeat_count = 101 if name == "one model" else 5
            difference_seconds, predict_seconds = measure_interleaved(
                partial(fit.difference, first_cases, second_cases),
                partial(fit.predict, first_cases),
                repeat_count=repeat_count,
            )
            yield (
                f"{len(data.design.names)}, {name}",
                format_duration(difference_seconds),
                format_duration(predict_seconds),
                f"{difference_seconds / predict_seconds:.2f}",
            )


def _measure_priors():
    priors = bc.GPrior(), bc.EmpiricalBayes(), bc.BIC()
    workloads = {
        "2⁸ models": (simulate_table(50, 8), lambda comparison: comparison.inclusion),
        "2²⁰ models": (simulate_table(200, 20), lambda comparison: comparison.inclusion),
        "2²⁴ models": (simulate_table(1000, 24), lambda comparison: comparison.inclusion),
        "2¹⁵ models, with averaged intervals": (
            simulate_table(100, 15),
            lambda comparison: comparison.coefficients(),
        ),
        "60 terms, sampled": (simulate_table(400, 60), lambda comparison: comparison.inclusion),
    }
    for name, (table, summarize) in workloads.items():
        data = bc.Regression("y ~ .", table)
        base_seconds, *other_seconds = measure_interleaved(
            *(partial(_compare_and_summarize, data, prior, summarize) for prior in priors), repeat_count=7
        )
        yield (
            name,
            format_duration(base_seconds),
            *(f"{seconds / base_seconds:.2f}×" for seconds in other_seconds),
        )


def _compare_and_summarize(data, prior, summarize):
    return summarize(bc.compare(data, prior))


def _measure_scores():
    for row_count, numeric_count in ((100, 4), (1_000_000, 20), (2000, 300)):
        table = simulate_table(row_count, numeric_count)
        posterior, other_posterior = (
            bc.fit(bc.Regression(formula, table)) for formula in ("y ~ .", "y ~ x0")
        )
        functions = (
            posterior.r_squared,
            partial(bc.compare_fits, posterior, other_posterior),
            partial(posterior.score, table),
        )
        weak_prior_seconds = measure_seconds(partial(bc.weak_prior, posterior.data), 1)
        yield (
            f"{row_count:,} × {numeric_count}",
            *(format_duration(measure_seconds(function, 5)) for function in functions),
            format_duration(weak_prior_seconds),
        )


def run():
    """Yield the tables for differences, for empirical Bayes and BIC, and for scores."""
    header = "Coefficients", "Differences", "Predictions", "Ratio"
    yield format_markdown_table(
        "1,000 differences against 1,000 predictions", header, list(_measure_differences())
    )
    header = "Workload", "g-prior", "Empirical Bayes", "BIC"
    yield format_markdown_table(
        "Empirical Bayes and BIC against the g-prior", header, list(_measure_priors())
    )
    header = (
        "Rows × predictors",
        "R²",
        "Two fits compared",
        "Scoring a test set of equal size",
        "The weak prior",
    )
    yield format_markdown_table("Scores, and the weak prior", header, list(_measure_scores()))
