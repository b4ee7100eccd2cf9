"""These are the slowest workloads of the Python API, which `worst_cases` runs in separate processes.

`python -m benchmarks.worst_case_workloads NAME` prints the seconds that `SCENARIOS[NAME]` takes, and any
remark about its result.
"""

import sys
import time
import tracemalloc

import numpy as np
import pandas as pd

import bayes_core as bc
from benchmarks.utils import simulate_table


def _build_scenario(table, **settings):
    return bc.Scenario(source=bc.Source.of(table), formula="y ~ .", informative=False, **settings)


def _build_wide_scenario(effect_count, effect_size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 100))
    return _build_scenario(
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(y=effect_size * x[:, :effect_count].sum(1) + rng.normal(size=60))
    )


def _build_averaged_scenario(term_count, case_count):
    table = simulate_table(200, term_count)
    return _build_scenario(
        table, averaged=True, new_cases=table.drop(columns="y")[:case_count].to_dict("records")
    )


def _build_scenario_with_guesses(table):
    """Return a scenario with one guess per coefficient, at randomly chosen rows of `table`."""
    guess_count = table.shape[1]
    rows = table.sample(guess_count, random_state=1).drop(columns="y").to_dict("records")
    values = np.random.default_rng(0).normal(size=guess_count)
    guesses = [bc.Guess(case=case, value=value, d=4) for case, value in zip(rows, values, strict=True)]
    return _build_scenario(table, guesses=guesses, a=1, b=1).replace(informative=True)


def _build_sites_scenario():
    table = simulate_table(4000, 2)
    site = np.arange(4000) % 400
    table["y"] += np.random.default_rng(0).normal(size=400)[site]
    return _build_scenario(table.assign(site=[f"s{i}" for i in site]))


SCENARIOS = {
    "wide-noise": lambda: _build_wide_scenario(0, 0),
    "wide-three": lambda: _build_wide_scenario(3, 1),
    "wide-ten": lambda: _build_wide_scenario(10, 1),
    "check-20": lambda: _build_scenario(simulate_table(200, 20)),
    "check-23": lambda: _build_scenario(simulate_table(200, 23)),
    "own-20": lambda: _build_scenario_with_guesses(simulate_table(200, 20)),
    "own-23": lambda: _build_scenario_with_guesses(simulate_table(200, 23)),
    "many-cases": lambda: _build_averaged_scenario(4, 0),
    "200-cases": lambda: _build_averaged_scenario(15, 200).with_models(prior="zellner-siow"),
    "zip": _build_sites_scenario,
    "memory": lambda: _build_scenario(simulate_table(1000, 99)),
    "diabetes": lambda: bc.example("diabetes64").with_models(model_prior="uniform"),
}


def _time_call(function):
    """Return the seconds that `function` takes, and a remark if the sampler did not converge."""
    start = time.perf_counter()
    try:
        function()
    except bc.NotConvergedError:
        return time.perf_counter() - start, "not converged"
    return time.perf_counter() - start, ""


def measure_scenario(name, scenario):
    """Run the workload `name` on `scenario`, and return its seconds and a remark about its result."""
    data = scenario.data
    _ = data.qr  # The lazy QR factorisation is not part of the timed work.
    if name.startswith("check"):
        return _time_call(lambda: bc.sensitivity(data, None, "g"))
    if name.startswith("own"):
        return _time_call(lambda: bc.sensitivity(data, scenario.prior, "weight"))
    if name == "wide-ten":  # The run time varies tenfold between seeds.
        return np.mean([_time_call(scenario.with_models(seed=seed).compare)[0] for seed in range(4)]), ""
    if name == "memory":
        posterior = scenario.fit()
        cases = simulate_table(999_000, 99)
        seconds = _time_call(lambda: posterior.predict(cases))[0]
        tracemalloc.start()
        result_bytes = posterior.predict(cases).to_numpy().nbytes
        return seconds, f"{(tracemalloc.get_traced_memory()[1] - result_bytes) / 1e9:.2f} GB"
    if name.endswith("cases"):
        comparison = scenario.compare()
        cases = list(scenario.new_cases) or simulate_table(100_000, 4)
        seconds = _time_call(lambda: comparison.predict(cases))[0]
        return seconds, f"tail error {comparison.coefficients()['tail_error'].max():.1g}"
    return _time_call(scenario.compare)


if __name__ == "__main__":
    workload_name = sys.argv[1]
    print(*measure_scenario(workload_name, SCENARIOS[workload_name]()))
