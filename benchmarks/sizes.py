"""`sizes` times the main public functions, from 12 rows to a million and up to 201 columns."""

import io

import pyarrow as pa
from pyarrow import csv

import bayes_core as bc
from bayes_core.scenario.storage.serialization import serialize_scenario
from benchmarks.utils import format_duration, format_markdown_table, measure_seconds, simulate_table

# Each shape is the number of rows, of numeric predictors, and of four-level categorical predictors.
SHAPES = ((12, 1, 0), (1_000, 6, 2), (20_000, 170, 10), (1_000_000, 14, 2))


def _build_workloads(row_count, numeric_count, categorical_count):
    table = simulate_table(row_count, numeric_count, categorical_count, seed=row_count).round(5)
    csv_buffer = io.BytesIO()
    csv.write_csv(pa.Table.from_pandas(table), csv_buffer)
    data = bc.Regression("y ~ .", table)
    cases = bc.suggest_cases(data).assign(y=0.0)
    prior = bc.PseudoObservations(cases, d=4, a=1, b=1)
    posterior = bc.fit(data, prior)
    comparison = bc.compare(data)
    new_cases = table.head(10)
    scenario = bc.Scenario(source=bc.Source.of(table), formula="y ~ .")
    saved_json = serialize_scenario(scenario)
    has_few_predictors = numeric_count < 20

    def fit_and_summarize():
        new_posterior = bc.fit(data, prior.replace(d=2))
        return new_posterior.coefficients(), new_posterior.variance()

    return {
        "read_table (CSV)": lambda: bc.read_table(csv_buffer.getvalue()),
        "Regression, with its QR factorisation": lambda: bc.Regression("y ~ .", table).qr,
        "fit, coefficients, variance": fit_and_summarize,
        "predict, exceedance, extrapolation": lambda: (
            posterior.predict(new_cases),
            posterior.exceedance(new_cases, 0),
            bc.extrapolation(data, new_cases),
        ),
        "sample(30_000)": lambda: posterior.sample(30_000, 1),
        "compare": lambda: bc.compare(data).top(),
        "averaged coefficients, predict": lambda: (comparison.coefficients(), comparison.predict(new_cases)),
        "suggest_cases": lambda: bc.suggest_cases(data),
        "review, check": lambda: (bc.review(data, prior), bc.check(data, prior)),
        "guess_influence, prior_share": lambda: (bc.guess_influence(posterior), bc.prior_share(posterior)),
        "sensitivity (intervals only at 201 columns)": lambda: bc.sensitivity(
            data, prior, models=has_few_predictors
        ),
        "leave_one_out": lambda: bc.leave_one_out(posterior),
        "predictive_check": lambda: bc.predictive_check(posterior),
        "save_scenario": lambda: serialize_scenario(scenario),
        "load_scenario": lambda: bc.load_scenario(saved_json),
        "to_link, from_link": lambda: bc.from_link(bc.to_link(scenario)),
    }


def run():
    """Yield the table of run times by function and data size."""
    columns = [
        {
            name: format_duration(measure_seconds(function, 3, 1.0))
            for name, function in _build_workloads(*shape).items()
        }
        for shape in SHAPES
    ]
    header = [
        f"{row_count:,} × {1 + numeric_count + 3 * categorical_count}"
        for row_count, numeric_count, categorical_count in SHAPES
    ]
    table_rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    yield format_markdown_table("The Python API, by rows × design columns", ("Function", *header), table_rows)
