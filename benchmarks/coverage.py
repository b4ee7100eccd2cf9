"""`coverage` checks the sampler's standard errors against enumeration, on multimodal posteriors."""

import time

import numpy as np

import bayes_core as bc
from benchmarks.utils import format_duration, format_markdown_table
from tests.model_selection import multimodal_problems

SEED_COUNT = 20


def _measure_coverage(name, tables):
    absolute_errors, standard_errors = [], []
    failure_count = 0
    total_seconds = 0.0
    for seed, table in enumerate(tables):
        data = bc.Regression("y ~ .", table)
        exact_inclusion = bc.compare(data, method="enumerate").inclusion
        start = time.perf_counter()
        try:
            sampled = bc.compare(data, method="gibbs", seed=seed)
        except bc.NotConvergedError:
            failure_count += 1
        else:
            absolute_errors += list(abs(sampled.inclusion - exact_inclusion))
            standard_errors += list(sampled.inclusion_error)
        total_seconds += time.perf_counter() - start
    coverages = (
        f"{np.mean(np.array(absolute_errors) <= multiplier * np.array(standard_errors)):.1%}"
        for multiplier in (2, 4)
    )
    return (
        name,
        SEED_COUNT - failure_count,
        f"{max(absolute_errors):.3f}",
        *coverages,
        format_duration(total_seconds / SEED_COUNT),
    )


def run():
    """Yield the table of errors and coverage for each family of problems."""
    rows = [
        _measure_coverage(
            "A total and its 7 parts, 30 rows, 20 to 29 terms",
            (
                multimodal_problems.make_collinear_block(seed, term_count=20 + seed // 2)
                for seed in range(SEED_COUNT)
            ),
        ),
        _measure_coverage(
            "Two totals", map(multimodal_problems.make_two_collinear_blocks, range(SEED_COUNT))
        ),
        _measure_coverage(
            "Four before-and-after pairs",
            map(multimodal_problems.make_paired_differences, range(SEED_COUNT)),
        ),
        _measure_coverage(
            "Five triples of near-duplicate predictors",
            map(multimodal_problems.make_near_duplicates, range(SEED_COUNT)),
        ),
        _measure_coverage("24 terms on 16 rows", map(multimodal_problems.make_wide_table, range(SEED_COUNT))),
    ]
    header = (
        "Family",
        f"Converged, of {SEED_COUNT}",
        "Largest error",
        "Within 2 SE",
        "Within 4 SE",
        "Time per run",
    )
    yield format_markdown_table("The sampler against enumeration, on hard posteriors", header, rows)
