"""The helpers time functions, simulate data, run R code and format Markdown tables."""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_core as bc


def measure_seconds(function, repeat_count=7, budget_seconds=4.0):
    """Return the median run time of `function` over `repeat_count` calls.

    No further call starts once the calls have taken `budget_seconds` in total.
    """
    times = []
    while len(times) < repeat_count and sum(times) < budget_seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_interleaved(*functions, repeat_count=9):
    """Return the median run time of each of `functions`.

    The calls are interleaved, so that a change in the machine's load affects all functions equally.
    """
    times = [[measure_seconds(function, 1) for function in functions] for _ in range(repeat_count)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def format_duration(seconds):
    """Format `seconds` to one decimal place, or below 1 s as milliseconds to two significant digits."""
    return f"{seconds:.1f} s" if seconds >= 1 else f"{float(f'{1000 * seconds:.2g}'):g} ms"


def simulate_table(row_count, numeric_count, categorical_count=0, seed=0):
    """Return a table of correlated predictors on different scales, and a response `y`.

    Every third numeric predictor has a small effect. Categorical predictors have four levels and no effect.
    """
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, numeric_count)) + 0.6 * rng.normal(size=(row_count, 1))
    effects = rng.normal(size=numeric_count) * (np.arange(numeric_count) % 3 == 0) * 0.25
    table = pd.DataFrame(x * 10 ** rng.uniform(-2, 3, numeric_count) + 5).add_prefix("x")
    for i in range(categorical_count):
        table[f"c{i}"] = rng.permutation(np.resize(list("abcd"), row_count))
    return table.assign(y=x @ effects + rng.normal(size=row_count))


def add_prior(scenario):
    """Return `scenario` with a proper prior whose guesses are its fitted values at the suggested cases."""
    cases = bc.suggest_cases(scenario.data)
    estimates = scenario.fit().predict(cases, original_units=True)["estimate"].round(2)
    guesses = [
        bc.Guess(case=case, value=value)
        for case, value in zip(cases.to_dict("records"), estimates, strict=True)
    ]
    return scenario.replace(guesses=guesses, a=5, b=5 * scenario.fit().s, informative=True)


def add_expert_pool(scenario):
    """Return `scenario` with a pool of three slightly different experts and a robust component."""
    experts = [bc.Expert(name="A")]
    for name, factor in (("B", 0.97), ("C", 1.02)):
        guesses = [
            guess.replace(value=guess.value * factor, d=guess.d * factor**20) for guess in scenario.guesses
        ]
        experts.append(bc.Expert(name=name, guesses=guesses, a=scenario.a * factor, b=scenario.b))
    return scenario.replace(experts=experts, speaker=0, robust=0.1)


def has_r_package(package):
    """Return whether R is installed and can load `package`."""
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True).returncode
    )


def run_r_code(code, table):
    """Run the R `code` with `table` as the data frame `d`, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.bin"
        table.to_numpy(dtype=float).T.tofile(path)
        row_count, column_count = table.shape
        names = ", ".join(f'"{name}"' for name in table)
        load_code = (
            f'd <- as.data.frame(matrix(readBin("{path.as_posix()}", "double", {row_count * column_count}), '
            f"{row_count})); names(d) <- c({names})"
        )
        script = f"options(digits = 15); {load_code}; {code}"
        result = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    return np.array(result.stdout.split(), dtype=float)


def format_markdown_table(title, header, rows):
    """Format `header` and `rows` as a Markdown table under the heading `title`."""
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
