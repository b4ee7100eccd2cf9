"""Tests result reprs, Polars and Arrow input, ArviZ export, Altair charts and the course notebook."""

import datetime
import json
import sys
from pathlib import Path

import altair as alt
import arviz
import nbformat
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import vl_convert
from bs4 import BeautifulSoup
from nbclient import NotebookClient

import bayes_core as bc
from bayes_core.formatting import format_interval
from bayes_core.scenario.storage.serialization import serialize_scenario
from bayes_ui import notebook

MARKUP_NAME = "<b>w</b> $t$"
TABLE = bc.example("mtcars").table.rename(columns={"wt": MARKUP_NAME})
TABLE["box"] = np.where(TABLE["am"], "manual", "auto")
DATA = bc.Regression(
    f"log(mpg) ~ `{MARKUP_NAME}` + box + offset(log(drat))", TABLE, weights="cyl", left_out=[4]
)
CASES = {
    MARKUP_NAME: [2, 4, 3],
    "box": ["auto", "auto", "manual"],
    "drat": [3, 3, 3],
    "mpg": [26.0, 15.0, 1.1],
}
PRIOR = bc.PseudoObservations(CASES, d=0.5, a=4, b=0.1, baselines=[None, None, {"box": "auto"}])
POOL = bc.Pool({"<b>A</b>": PRIOR, "B": PRIOR.replace(d=4)}, [3, 1], robust=0.1)
QUESTION = bc.Question(coefficient=MARKUP_NAME, below=True)


def test_text_and_html_reprs_agree_and_escape_names():
    posterior, pooled = bc.fit(DATA, PRIOR), bc.fit(DATA, POOL)
    results_with_name = [
        *(
            DATA,
            PRIOR,
            POOL,
            posterior,
            pooled,
            posterior.summary(),
            pooled.summary(),
            bc.prior_alone(DATA, POOL),
        ),
        *(bc.compare(DATA, POOL), bc.sensitivity(DATA, PRIOR), bc.scenario_of(DATA, POOL)),
    ]
    other_results = [
        *(bc.check(DATA, POOL), bc.review(DATA, PRIOR), bc.compare_fits(posterior, pooled)),
        bc.sample_size(DATA, PRIOR, QUESTION),
    ]
    for result in results_with_name + other_results:
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert (page.find("b"), 0 < len(repr(result)) < 2500, "array(" in repr(result)) == (None, True, False)
        assert set(page.get_text(" ").split()) == set(repr(result).split())
    assert all(MARKUP_NAME in repr(result) for result in results_with_name)
    assert repr(QUESTION) == f"Question(coefficient={MARKUP_NAME!r}, below=True)"


def test_summary_matches_r():
    # The expected values come from R:
    # summary(lm(Postwt ~ Prewt + Treat, subset(MASS::anorexia, Treat != "CBT")))
    summary = bc.example("anorexia").fit().summary(0.9)
    assert summary.residuals.tolist() == pytest.approx([-14.718, -3.497, 1.022, 4.372, 9.073], abs=5e-4)
    assert summary.coefficients["p_above"]["baseline"] == pytest.approx(1 - 0.259517 / 2, abs=1e-6)
    assert summary.coefficients["sd"]["arm[therapy]"] == pytest.approx(2.0315 * (40 / 38) ** 0.5, abs=1e-4)
    for phrase in (
        "Formula: weight ~ baseline + arm",
        "43 rows",
        "40 degrees of freedom",
        "Median",
        "5%",
        "95%",
    ):
        assert phrase in str(summary)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("anorexia", [63.8931668018, 0.2110717581, 9.0335725744]),
        ("plants", [5.032, -0.371, 0.494]),
        ("teeth", [16.96333333, 9.08, 3.7, -2.665]),
        ("trees", [-6.631617126, 1.982649910, 1.117123333]),
    ],
)
def test_teaching_dataset_coefficients_match_r(name, expected):
    assert bc.example(name).fit().coefficients()["estimate"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("prior", [None, PRIOR, POOL])
def test_arviz_loo_matches_exact_leave_one_out(prior):
    posterior = bc.fit(DATA, prior)
    data_tree, exact = posterior.to_arviz(5000, seed=1), bc.leave_one_out(posterior)["log_score"]
    loo = arviz.loo(data_tree, pointwise=True)
    assert loo.elpd_i.to_series().to_dict() == pytest.approx(exact.to_dict(), abs=0.04)
    assert loo.elpd == pytest.approx(exact.sum(), abs=0.1)
    means = data_tree.posterior["beta"].mean(("chain", "draw")).to_series()
    assert (
        (means - posterior.coefficients()["estimate"]).abs() < 0.03 * posterior.coefficients()["sd"]
    ).all()


def test_to_arviz_rejects_excess_draws_and_reports_missing_dependency(monkeypatch):
    with pytest.raises(bc.InputError, match="at most 3,225,806 draws"):
        bc.fit(DATA).to_arviz(10**6)
    monkeypatch.setitem(sys.modules, "arviz_base", None)
    with pytest.raises(ImportError, match="pip install"):
        bc.fit(DATA).to_arviz()


@pytest.mark.parametrize("convert", [polars.DataFrame, pa.table, pa.record_batch])
def test_polars_and_arrow_tables_give_same_results_as_pandas(convert):
    columns = TABLE.to_dict("list") | {"day": [datetime.date(2020, 1, 1 + i * 7 % 30) for i in range(32)]}
    columns["hp"][3] = None
    baselines = {"box": [None, None, "auto"]}

    def compute_results(make_table):
        table = make_table(columns)
        data = bc.Regression(DATA.formula, table, weights="cyl")
        prior = bc.PseudoObservations(make_table(CASES), a=2, b=1, baselines=make_table(baselines))
        posterior, date_fit = bc.fit(data, prior), bc.fit(bc.Regression("mpg ~ hp + day", table))
        return [
            *(
                posterior.coefficients(),
                posterior.predict(table),
                posterior.exceedance(table, 20),
                posterior.score(table),
            ),
            *(posterior.difference(table, make_table({"box": ["auto"]})), bc.compare(data).predict(table)),
            *(
                bc.compare_fits(posterior, bc.fit(data), table).table,
                bc.extrapolation(data, make_table(CASES)),
            ),
            *(
                bc.suggest_cases(data, 1, make_table(CASES)),
                date_fit.coefficients(),
                bc.Source.of(table).load().table,
            ),
        ]

    for expected, actual in zip(compute_results(pd.DataFrame), compute_results(convert), strict=True):
        assert expected.equals(actual)


def test_polars_enum_sets_reference_level_but_categorical_does_not():
    def get_last_design_name(dtype):
        table = polars.DataFrame({"g": polars.Series(["z", "a", "z"], dtype=dtype), "y": [1, 2, 4]})
        return bc.Regression("y ~ g", table).design.names[-1]

    assert (get_last_design_name(polars.Categorical), get_last_design_name(polars.Enum(["z", "a"]))) == (
        "g[z]",
        "g[a]",
    )
    with pytest.raises(bc.InputError, match="Polars DataFrame"):
        bc.Regression("y ~ g", polars.Series([1, 2]))


@pytest.mark.parametrize(
    "prior", [None, PRIOR, POOL, bc.Pool({"your prior": PRIOR}, robust=0.3), bc.weak_prior(DATA)]
)
def test_scenario_of_reproduces_fit(prior):
    scenario = bc.load_scenario(serialize_scenario(bc.scenario_of(DATA, prior)))
    pd.testing.assert_frame_equal(scenario.fit().coefficients(), bc.fit(DATA, prior).coefficients())
    blind = bc.scenario_of(bc.Predictors(DATA.formula, TABLE), prior)
    assert (blind.is_blind, blind.table["mpg"].isna().all()) == (True, True)


def test_concatenated_altair_charts_retain_their_datasets():
    scenario = bc.scenario_of(DATA, POOL).with_question(QUESTION)
    kinds = "picture", "coefficients", "densities", "question", "models", "inclusion", "assurance"
    charts = [getattr(notebook, kind)(scenario) for kind in kinds]
    charts.append(notebook.sensitivity(bc.sensitivity(DATA, PRIOR)))
    charts.append(notebook.coefficients(bc.example("oxygen"), ["age"]))
    svg = vl_convert.vegalite_to_svg(json.dumps(alt.vconcat(*charts).to_dict()))
    text = " ".join(BeautifulSoup(svg, "html.parser").stripped_strings)
    for _, row in scenario.fit().coefficients().iterrows():
        assert format_interval(row["lower"], row["upper"]) in text
    assert all(
        phrase in text for phrase in (MARKUP_NAME, "2.09 (0.881 to 3.31)", "Most probable models", "Ceiling")
    )
    with pytest.raises(bc.InputError, match="scenario_of"):
        notebook.picture(bc.fit(DATA))


@pytest.mark.slow
def test_course_notebook_runs_and_outputs_expected_values(tmp_path):
    course_notebook = nbformat.read(Path(__file__).parents[1] / "docs/guides/course.ipynb", 4)
    NotebookClient(course_notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in course_notebook.cells for output in cell.get("outputs", ())]
    text = " ".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert [output for output in outputs if output.output_type == "stream"] == []
    assert [part for part in ("-51.2939", "-0.00495", "-4.1582", "0.3946", "alt.") if part not in text] == []
