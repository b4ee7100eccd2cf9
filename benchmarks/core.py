"""`core` times the initial fit, a change of prior, and a batch of frames."""

import numpy as np
import statsmodels.api as sm

import bayes_core as bc
from bayes_core.interactive import scenario_parameters
from bayes_core.interactive.scenario_batch import ScenarioBatch
from benchmarks.utils import (
    add_prior,
    format_duration,
    format_markdown_table,
    has_r_package,
    measure_interleaved,
    measure_seconds,
    run_r_code,
    simulate_table,
)


def measure_prior_change(row_count):
    """Return the seconds to refit, summarise and compare models under a new prior."""
    table = simulate_table(row_count, 4)
    data = bc.Regression("y ~ .", table)
    cases = table.head(5)

    def refit_model():
        prior = bc.PseudoObservations(cases, d=4, a=0.5, b=1)
        posterior = bc.fit(data, prior)
        comparison = bc.compare(data, prior)
        return posterior.coefficients(), posterior.variance(), comparison.inclusion, comparison.top(8)

    return measure_seconds(refit_model, 300)


def run():
    """Yield the tables for the initial fit, a change of prior, and batched frames."""
    table = simulate_table(1_000_000, 20)

    def fit_bayes_lab():
        return bc.fit(bc.Regression("y ~ .", table)).coefficients()[["lower", "upper"]].to_numpy()

    def fit_statsmodels():
        return sm.OLS(table["y"], sm.add_constant(table.drop(columns="y"))).fit().conf_int().to_numpy()

    seconds = measure_seconds(fit_bayes_lab)
    baselines = {"statsmodels' OLS": (measure_seconds(fit_statsmodels), fit_statsmodels())}
    if has_r_package("stats"):
        r_output = run_r_code(
            "t <- replicate(3, system.time(ends <<- confint(lm(y ~ ., d)))[3]); cat(median(t), t(ends))",
            table,
        )
        baselines["R's lm"] = r_output[0], r_output[1:].reshape(-1, 2)
    rows = [("Bayes Lab", format_duration(seconds), "")]
    for name, (baseline_seconds, intervals) in baselines.items():
        np.testing.assert_allclose(intervals, fit_bayes_lab(), rtol=1e-6)
        rows.append((name, format_duration(baseline_seconds), f"{baseline_seconds / seconds:.1f}×"))
    yield format_markdown_table(
        "A million rows by 20 predictors, from DataFrame to intervals",
        ("Tool", "Time", "Relative to Bayes Lab"),
        rows,
    )

    small_seconds, large_seconds = measure_prior_change(100), measure_prior_change(1_000_000)
    rows = [
        (
            format_duration(small_seconds),
            format_duration(large_seconds),
            f"{large_seconds / small_seconds:.2f}",
        )
    ]
    yield format_markdown_table(
        "One change of prior, with four predictors", ("100 rows", "A million rows", "Ratio"), rows
    )

    rows = [
        measure_guess_frames(row_count, term_count)
        for row_count, term_count in ((24, 2), (100_000, 8), (1000, 12), (200, 15))
    ]
    yield format_markdown_table(
        "121 frames of a guess: intervals and models",
        ("Rows × terms", "Batched", "Sequential", "Speed-up"),
        rows,
    )


def measure_guess_frames(row_count, term_count):
    """Return a table row that compares batched and sequential fits at 121 values of one guess."""
    scenario = add_prior(
        bc.Scenario(source=bc.Source.of(simulate_table(row_count, term_count)), formula="y ~ .")
    )
    parameter = scenario_parameters.get_guess_parameter(scenario, 0)
    grid = parameter.make_grid(121).tolist()

    def compute_batched():
        batch = ScenarioBatch.from_sweep(scenario, parameter.setter, grid)[1]
        return batch.posterior.beta.compute_interval(0.95), batch.model_probabilities

    def compute_sequentially():
        scenarios = (parameter.setter(scenario, value) for value in grid)
        return [(frame.fit().beta.compute_interval(0.95), frame.compare()) for frame in scenarios]

    batched_seconds, sequential_seconds = measure_interleaved(
        compute_batched, compute_sequentially, repeat_count=3
    )
    return (
        f"{row_count:,} × {term_count}",
        format_duration(batched_seconds),
        format_duration(sequential_seconds),
        f"{sequential_seconds / batched_seconds:.0f}×",
    )
