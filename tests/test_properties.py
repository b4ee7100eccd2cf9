"""Tests that seeded random input gives a valid result or raises `InputError`.

The environment variable FUZZ_ROUNDS multiplies the number of seeds.
"""

import json
import os
import random
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.scenario.storage.serialization import serialize_scenario
from bayes_ui.export import analysis_report
from bayes_ui.session import worker_tasks
from tests.io.sample_files import SAMPLE_FILES
from tests.scenario.test_scenario import FIXTURE_DIRECTORY, encode_link

pytestmark = pytest.mark.slow

FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
EXTREME_VALUES = [0, -1, 1e-300, 1e-13, 1e-6, 0.5, 3, 1e6, 1e13, 1e99, 1e300, -1e300]
FORMULAS = [
    "y ~ .",
    "y ~ a",
    "y ~ 1",
    "y ~ a * g",
    "y ~ a + b - 1",
    "log(y) ~ sqrt(a) + b^2",
    "y ~ C(a) + b",
    "y ~ g:b + a^-1",
    "sqrt(y) ~ g - 1",
    "y ~ a * b + a^3",
]


def make_random_table(rng, row_count):
    def make_column():
        values = np.array([rng.gauss(3, 1) for _ in range(row_count)])
        values = rng.choice(
            [values] * 5
            + [values.round(), values * 0, values * 0 + 2, values + 1e9, values * 1e-60, values * 1e40]
        )
        if row_count and rng.random() < 0.1:
            values[rng.randrange(row_count)] = rng.choice([*EXTREME_VALUES, np.nan, np.inf])
        return values

    table = pd.DataFrame(
        {
            "y": make_column(),
            "a": make_column(),
            "b": make_column(),
            "g": [rng.choice("ppqr") for _ in range(row_count)],
        }
    )
    collinear_column = rng.choice([None] * 6 + ["y", "b"])
    return table.assign(**{collinear_column: 2 * table["a"]}) if collinear_column else table


def make_random_scenario(rng):
    def inject_extreme_value(value):
        return rng.choice(EXTREME_VALUES) if rng.random() < 0.06 else value

    table = make_random_table(rng, rng.choice([1, 2, 3, 4, 6, 12, 40]))
    cases = make_random_table(rng, rng.choice([0, 1, 4, 9])).replace([np.nan, np.inf], 1).to_dict("records")
    guesses = [bc.Guess(case=case, value=case["y"], d=inject_extreme_value(2)) for case in cases]
    a, b = rng.choice([(0, 0), (inject_extreme_value(0.5), inject_extreme_value(2)), (1e-4, 1e-4)])
    model_settings = bc.ModelSettings(
        prior=rng.choice(["own", "own", "g", "zellner-siow", "hyper-g", "hoff"]),
        g=inject_extreme_value(None),
        heredity=rng.random() < 0.5,
        free_intercept=rng.random() < 0.3,
        method=rng.choice(["auto"] * 15 + ["gibbs"]),
    )
    return bc.Scenario(
        source=bc.Source.of(table),
        formula=rng.choice(FORMULAS),
        guesses=guesses,
        a=a,
        b=b,
        models=model_settings,
        informative=rng.random() < 0.8,
        level=rng.choice([0.5, 0.95, 0.9999]),
    )


def assert_valid_intervals(table):
    assert not table.isna().any(axis=None)
    assert np.isfinite(table["estimate"]).all()
    assert (table["lower"] <= table["upper"]).all()


@pytest.mark.parametrize("seed", range(6 * FUZZ_ROUNDS))
def test_random_scenario_is_rejected_or_gives_valid_results(seed):
    # Only `fit` and `compare` may raise InputError. Every later call on their results must succeed.
    rng, fit_count, comparison_count = random.Random(seed), 0, 0
    for _ in range(60):
        scenario, posterior, comparison = make_random_scenario(rng), None, None
        with suppress(bc.InputError):
            posterior = scenario.fit()
        with suppress(bc.InputError):
            comparison = scenario.compare()
        if posterior:
            fit_count += 1
            assert_valid_intervals(posterior.coefficients())
            assert not posterior.variance().isna().any()
            assert not posterior.sample(5, 0).isna().any(axis=None)
            assert_valid_intervals(posterior.predict(bc.suggest_cases(scenario.data, 2)))
            assert bc.check(scenario.data, scenario.prior).guesses["p_value"].between(0, 1).all()
        if posterior and posterior.df > 1 and not posterior.is_perfect_fit:
            assert not bc.leave_one_out(posterior).isna().any(axis=None)
        if comparison:
            comparison_count += 1
            assert np.isfinite(comparison.terms()).all(axis=None)
            assert np.isfinite(comparison.top(3)["log_bayes_factor"]).all()
            assert_valid_intervals(comparison.coefficients())
            ranked = comparison.rank_models(1024)
            inclusion_sums = [
                sum(probability for terms, probability in ranked if term in terms)
                for term in comparison.inclusion.index
            ]
            assert inclusion_sums == pytest.approx(
                comparison.inclusion.tolist(), abs=0.06 if comparison.step_count else 1e-9
            )
            assert comparison.sizes()["posterior"].sum() == pytest.approx(1)
    assert min(fit_count, comparison_count) > 10


@pytest.mark.parametrize("seed", range(3 * FUZZ_ROUNDS))
def test_figures_of_random_scenario_contain_finite_data(seed):
    rng, figure_count = random.Random(1000 + seed), 0
    for _ in range(12):
        scenario, model_results = make_random_scenario(rng).replace(hide_responses=rng.random() < 0.15), None
        with suppress(bc.InputError):
            model_results = worker_tasks.CachedComparison(scenario.compare())
        for figure in (
            figure
            for section in analysis_report.build_report_sections(scenario, model_results)
            for figure in section.figures
        ):
            figure_count += 1
            for table in figure.build_spec()["datasets"].values():
                visible_rows = table.to_pandas().dropna(subset="x")
                assert np.isfinite(visible_rows.select_dtypes("number")).all(axis=None), figure.title
    assert figure_count


@pytest.mark.parametrize("seed", range(2 * FUZZ_ROUNDS))
def test_random_formula_is_rejected_or_round_trips(seed):
    rng, table, valid_count = random.Random(seed), bc.example("oxygen").table, 0
    tokens = [
        *["age", "aerobic", "+"] * 4,
        *"-*:^().,~`'\"=10 2\\é\0",
        "**",
        "log(",
        "C(",
        "I(",
        "ref",
        "uptake",
        "9" * 5000,
    ]
    for _ in range(2500):
        text = rng.choice(["uptake ~ "] * 9 + [""]) + " ".join(rng.choices(tokens, k=rng.randint(1, 7)))
        with suppress(bc.InputError):
            design = bc.Regression(text, table).design
            assert bc.Regression(str(design.formula), table).design.names == design.names
            valid_count += 1
    assert valid_count > 50


def mutate_bytes(rng, raw):
    raw = bytearray(raw)
    for _ in range(rng.randint(1, 4)):
        offset = rng.randrange(len(raw) + 1)
        raw[offset : offset + rng.choice([0, 1, 1, 9])] = rng.choice(
            [b"", b",", b";", b'"', b"\n", b" ", b"#", b".", b"9", rng.randbytes(2)]
        )
    return bytes(raw)


@pytest.mark.parametrize("seed", range(2 * FUZZ_ROUNDS))
def test_corrupted_data_file_is_rejected_or_loads(seed):
    rng, valid_count = random.Random(seed), 0
    for _ in range(500):
        with suppress(bc.InputError):
            assert len(
                bc.Source.of(bc.read_table(mutate_bytes(rng, rng.choice(list(SAMPLE_FILES.values())))))
                .load()
                .table
            )
            valid_count += 1
    assert valid_count > 50


def inject_invalid_value(rng, node):
    if isinstance(node, dict | list) and node and rng.random() < 0.9:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        node[key] = inject_invalid_value(rng, node[key])
        return node
    return rng.choice([None, True, "", "x", "\ud800", [], {}, [[]], 10**400, *EXTREME_VALUES])


@pytest.mark.parametrize("seed", range(2 * FUZZ_ROUNDS))
def test_corrupted_link_or_scenario_file_is_rejected_or_round_trips(seed):
    rng, valid_count = random.Random(seed), 0
    messages = set()
    documents = [
        (FIXTURE_DIRECTORY / "version-1.json").read_bytes(),
        serialize_scenario(bc.example("mtcars")),
    ]
    for _ in range(400):
        document = rng.choice(documents)
        corrupted = json.dumps(inject_invalid_value(rng, json.loads(document))).encode()
        for load, raw in (
            (bc.load_scenario, corrupted),
            (bc.from_link, encode_link(mutate_bytes(rng, document))),
            (bc.from_link, mutate_bytes(rng, encode_link(document).encode()).decode("latin-1")),
        ):
            try:
                scenario = load(raw)
            except bc.InputError as error:
                messages.add(str(error))
                continue
            assert bc.load_scenario(serialize_scenario(scenario)) == scenario
            with suppress(bc.InputError):
                assert_valid_intervals(scenario.fit().coefficients())
                assert scenario.compare().inclusion.between(0, 1).all()
                valid_count += 1
    assert valid_count > 20
    assert [text for text in messages if re.search(r"should|Value error|function-|\[\w+\]|\{", text)] == []
