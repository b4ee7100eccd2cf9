"""`models` times model comparison, and checks its results against R's BMS and BayesFactor."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd

import bayes_core as bc
from benchmarks.utils import (
    format_duration,
    format_markdown_table,
    has_r_package,
    measure_seconds,
    run_r_code,
    simulate_table,
)

ROW_COUNT = 200
_BMS_SCRIPT = (
    "suppressMessages(library(BMS)); {seed}t <- system.time(m <- bms(d[c(ncol(d), 1:(ncol(d) - 1))], "
    'g = "UIP", mprior = "uniform", nmodel = 10, user.int = FALSE, {sampler_arguments}))[3]; cat(t, coef(m, '
    'order.by.pip = FALSE)[, 1], "")'
)
_BAYES_FACTOR_SCRIPT = (
    "suppressMessages(library(BayesFactor)); t <- system.time(m <- regressionBF(y ~ ., d, rscaleCont = 1, "
    "progress = FALSE))[3]; cat(t, sort(extractBF(m, logbf = TRUE)$bf, TRUE)[1:10])"
)
_LARGE_ENUMERATION_SCRIPT = """
import itertools, time
import psutil
import bayes_core as bc
from benchmarks.utils import simulate_table

table = simulate_table(200, 30)
process = psutil.Process()
call_counter = itertools.count()
memory_samples = []

def sample_memory(_):
    if next(call_counter) % 200 == 0:
        memory_samples.append(process.memory_info().rss)

start = time.perf_counter()
data = bc.Regression("y ~ .", table)
bc.compare(data, model_prior="uniform", method="enumerate", progress=sample_memory).top(10)
print(time.perf_counter() - start, max(memory_samples) / 1e6)
"""


def run_comparison(table, prior=None, formula="y ~ .", should_average=False, **options):
    """Return the inclusion probabilities, the top ten models, and the averaged moments if requested."""
    comparison = bc.compare(bc.Regression(formula, table), prior, model_prior="uniform", **options)
    return comparison.inclusion, comparison.top(10), comparison.moments() if should_average else None


def _format_comparison(baseline_name, our_seconds, baseline_seconds, max_difference):
    assert max_difference < 1e-4, f"{baseline_name} disagrees by {max_difference}"
    return (
        format_duration(our_seconds),
        f"{baseline_name} {format_duration(baseline_seconds)}",
        f"{baseline_seconds / our_seconds:,.0f}×",
        f"{max_difference:.0e}",
    )


def _measure_r_baselines():
    rows = []
    for term_count in (15, 18, 20):
        table = simulate_table(ROW_COUNT, term_count, seed=term_count)
        our_seconds = measure_seconds(lambda table=table: run_comparison(table), 15)
        inclusion = run_comparison(table)[0].to_numpy()
        if has_r_package("BMS"):
            r_output = run_r_code(_BMS_SCRIPT.format(seed="", sampler_arguments='mcmc = "enumerate"'), table)
            max_difference = np.abs(r_output[1:] - inclusion).max()
            rows.append(
                (
                    f"g-prior, 2^{term_count} models",
                    *_format_comparison("BMS", our_seconds, r_output[0], max_difference),
                )
            )
    if has_r_package("BayesFactor"):
        table = simulate_table(ROW_COUNT, 12, seed=12)
        r_output = run_r_code(_BAYES_FACTOR_SCRIPT, table)
        our_seconds = measure_seconds(lambda: run_comparison(table, bc.ZellnerSiow()))
        max_difference = np.abs(
            r_output[1:] - run_comparison(table, bc.ZellnerSiow())[1]["log_bayes_factor"]
        ).max()
        rows.append(
            (
                "Zellner–Siow, 2^12 models",
                *_format_comparison("BayesFactor", our_seconds, r_output[0], max_difference),
            )
        )
    return format_markdown_table(
        "Enumeration against R", ("Workload", "Bayes Lab", "Baseline", "Speed-up", "Largest difference"), rows
    )


def _measure_variants():
    table = simulate_table(ROW_COUNT, 20, seed=20)
    subjective_prior = bc.PseudoObservations(
        simulate_table(ROW_COUNT + 25, 20, seed=20).tail(25), d=4, a=1, b=1
    )
    base_seconds = measure_seconds(lambda: run_comparison(table), 15)
    timings = {
        "g-prior": base_seconds,
        "with averaged means and sds": measure_seconds(lambda: run_comparison(table, should_average=True)),
        "your own prior": measure_seconds(lambda: run_comparison(table, subjective_prior)),
        "Zellner–Siow": measure_seconds(lambda: run_comparison(table, bc.ZellnerSiow())),
        "hyper-g": measure_seconds(lambda: run_comparison(table, bc.HyperG())),
    }
    rows = [
        (f"2^20 models, {name}", format_duration(seconds), f"{seconds / base_seconds:.1f}×")
        for name, seconds in timings.items()
    ]
    seconds, peak_megabytes = map(
        float, subprocess.check_output([sys.executable, "-c", _LARGE_ENUMERATION_SCRIPT]).split()
    )
    rows.append(
        (
            f"2^30 models, g-prior, in {peak_megabytes:.0f} MB",
            format_duration(seconds),
            f"{seconds / 1024 / base_seconds:.1f}×",
        )
    )
    mixed_type_table = simulate_table(ROW_COUNT, 10, categorical_count=10)
    for name, table, formula in (
        ("10 numbers and 10 categories of 4 levels (2^40 sets of columns)", mixed_type_table, "y ~ ."),
        (
            "7 predictors and their 21 pairs, with heredity (2^28 sets of terms)",
            simulate_table(ROW_COUNT, 7),
            "y ~ .*.",
        ),
    ):
        model_count = bc.compare(bc.Regression(formula, table), method="enumerate").model_count
        seconds = measure_seconds(
            lambda table=table, formula=formula: run_comparison(table, formula=formula, method="enumerate")
        )
        rows.append(
            (
                f"{model_count:,.0f} models of {name}",
                format_duration(seconds),
                f"{seconds / model_count / (base_seconds / 2**20):.1f}×",
            )
        )
    return format_markdown_table(
        "Other priors and sizes", ("Workload", "Time", "Time per model, relative to the g-prior"), rows
    )


def _measure_sampler():
    data = bc.example("diabetes64").regression
    rows, y = data.build_matrix(np.arange(data.n))
    table = pd.DataFrame(rows[:, 1:]).add_prefix("x").assign(y=y)
    reference_inclusion = run_comparison(table, tolerance=0.003, seed=99, most_steps=10**8)[0].to_numpy()

    def compute_rmse(estimates):
        return np.sqrt(np.mean((np.array(estimates) - reference_inclusion) ** 2))

    results = []
    step_counts = (200_000, 100_000) if has_r_package("BMS") else ()
    for step_count in step_counts:
        sampler_arguments = f"burn = 10000, iter = {step_count}"
        runs = np.array(
            [
                run_r_code(
                    _BMS_SCRIPT.format(seed=f"set.seed({seed}); ", sampler_arguments=sampler_arguments), table
                )
                for seed in range(8)
            ]
        )
        results.append((f"BMS, {step_count:,} steps", runs[:, 0].mean(), compute_rmse(runs[:, 1:])))
    for name, options in (
        ("tolerance 0.05", {"tolerance": 0.05}),
        ("tolerance 0.03", {"tolerance": 0.03}),
        ("the default tolerance", {}),
    ):
        start = time.perf_counter()
        estimates = [run_comparison(table, seed=seed, **options)[0] for seed in range(8)]
        results.append((f"Bayes Lab, {name}", (time.perf_counter() - start) / 8, compute_rmse(estimates)))
    rows = [
        (name, format_duration(seconds), f"{rmse:.4f}", f"{results[0][1] / seconds:.1f}×")
        for name, seconds, rmse in results
    ]
    return format_markdown_table(
        "The sampler on 64 diabetes regressors",
        (
            "Run, mean of 8 seeds",
            "Time",
            "RMS error of inclusion probabilities",
            "Speed-up over the first row",
        ),
        rows,
    )


def run():
    """Yield the tables for enumeration against R, other priors and sizes, and the sampler."""
    yield _measure_r_baselines()
    yield _measure_variants()
    yield _measure_sampler()
