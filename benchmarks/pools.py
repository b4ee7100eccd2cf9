"""`pools` times fits and assurance curves under one prior and under a pool of experts."""

from functools import partial

import bayes_core as bc
from benchmarks.utils import (
    add_expert_pool,
    add_prior,
    format_duration,
    format_markdown_table,
    measure_seconds,
    simulate_table,
)


def _measure_operations(scenario):
    data, prior, cases = scenario.data, scenario.prior, scenario.table[:1000]
    sizes = range(100, 5100, 100)
    question = {"x0": 1}
    functions = (
        lambda: bc.fit(data, prior).coefficients(),
        lambda: bc.compare(data, prior).inclusion,
        lambda: bc.fit(data, prior).predict(cases),
        partial(bc.assurance, data, prior, question, sizes),
        partial(bc.assurance, data, prior, question, sizes, use_prior=True),
    )
    return [format_duration(measure_seconds(function, 5)) for function in functions]


def run():
    """Yield the table of times for one prior and for a pool, at three data sizes."""
    rows = []
    for row_count, predictor_count in ((1000, 2), (100_000, 12), (5000, 20)):
        single_prior = add_prior(
            bc.Scenario(source=bc.Source.of(simulate_table(row_count, predictor_count)), formula="y ~ .")
        )
        for name, scenario in (("one prior", single_prior), ("a pool", add_expert_pool(single_prior))):
            rows.append((f"{row_count:,} × {predictor_count}, {name}", *_measure_operations(scenario)))
    header = (
        "Rows × predictors",
        "Intervals",
        "Models",
        "1,000 predictions",
        "Assurance, 50 sizes",
        "Assurance, analysed with the prior",
    )
    yield format_markdown_table("Pools and assurance", header, rows)
