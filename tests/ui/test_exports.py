"""Tests of the exported script, report, elicitation record and CSV tables."""

import csv
import io
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
import vl_convert
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.elicitation.candidate_cases import compute_central_case
from bayes_core.formatting import format_interval, format_percent
from bayes_core.formula.expressions import quote_name
from bayes_ui.export import analysis_report, export_bundle
from bayes_ui.export.python_script import generate_script
from bayes_ui.session import jobs, worker, worker_tasks
from bayes_ui.views import table_rendering
from tests.browser.conftest import require_dependency
from tests.scenario.test_interview import TWO_EXPERTS

pytestmark = pytest.mark.slow

UNSAFE_NAMES = {
    "body_mass_g": "mass \"g\" \\ '''",
    "flipper_length_mm": "<script>alert(1)</script> [a].b",
    "sex": "=1+1 `%` é σ;=2+2;",
}


def build_unsafe_names_scenario():
    table = bc.example("penguins").table.rename(columns=UNSAFE_NAMES)
    response, *predictors = map(quote_name, UNSAFE_NAMES.values())
    scenario = bc.Scenario(
        source=bc.Source.of(table, "<b>birds</b>.csv"), formula=f"log({response}) ~ {' + '.join(predictors)}"
    )
    cases = bc.suggest_cases(scenario.data).to_dict("records")
    guesses = [
        bc.Guess(case=case, value=4000 + 300 * i, d=2, note="<img src=x> seen")
        for i, case in enumerate(cases)
    ]
    return scenario.replace(guesses=guesses, a=1, b=0.01, level=0.9, new_cases=cases[:1], threshold=4000)


@pytest.fixture(scope="module")
def bundle():
    scenario = build_unsafe_names_scenario()
    return scenario, zipfile.ZipFile(
        io.BytesIO(export_bundle.build_zip(scenario, worker_tasks.CachedComparison(scenario.compare())))
    )


def test_exported_script_reproduces_analysis(bundle, tmp_path):
    scenario, archive = bundle
    archive.extractall(tmp_path)
    namespace = runpy.run_path(str(tmp_path / "analysis.py"))
    assert namespace["post"].coefficients().equals(scenario.fit().coefficients())
    assert namespace["models"].inclusion.equals(scenario.compare().inclusion)


def test_exported_script_runs_under_cp1252_and_detects_changed_data(bundle, tmp_path):
    scenario, archive = bundle
    archive.extractall(tmp_path)

    def run_in_subprocess():
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run(
            [sys.executable, "analysis.py"], cwd=tmp_path, env=environment, capture_output=True
        )

    result = run_in_subprocess()
    assert (result.returncode, b"\\u03c3" in result.stdout) == (0, True)
    bc.save_scenario(scenario.replace(source=bc.Source.of(scenario.table[1:])), tmp_path / "scenario.json")
    result = run_in_subprocess()
    assert (result.returncode, b"holds other rows" in result.stderr, result.stdout) == (1, True, b"")


@pytest.mark.parametrize("prior", ["own", "hoff", "hyper-g"])
def test_exported_script_of_example_needs_no_scenario_file(prior, tmp_path):
    scenario = bc.example("oxygen").with_models(prior=prior, always=["age"], g=5)
    (tmp_path / "analysis.py").write_text(generate_script(scenario), encoding="utf-8")
    assert runpy.run_path(str(tmp_path / "analysis.py"))["models"].inclusion.equals(
        scenario.compare().inclusion
    )


def test_report_is_complete_self_contained_and_escaped(bundle):
    page = BeautifulSoup(bundle[1].read("report.html"), "html.parser")
    headings = (
        "Data and model, The elicited prior, Posterior, Models, Predictions, Sensitivity, Conflict, "
        "Fit, Scores, Methods"
    )
    assert [heading.text for heading in page("h2")] == headings.split(", ")
    assert not page(["script", "img", "link", "a"])
    assert "<img src=x> seen" in page.text
    assert any(text.text.startswith("<script>alert(1)") for text in page.select("svg text"))
    assert len(page("svg")) == sum(name.endswith(".svg") for name in bundle[1].namelist()) > 12
    clip_ids = [clip["id"] for clip in page("clippath")]
    assert len(set(clip_ids)) == len(clip_ids) > 0


def test_csv_tables_preserve_values_and_escape_formulas(bundle):
    scenario, archive = bundle
    table = pd.read_csv(archive.open("tables/coefficients.csv"), index_col=0)
    assert_allclose(table.iloc[:, :4], scenario.fit().coefficients(0.9))
    assert len(pd.read_csv(archive.open("draws.csv"))) == export_bundle.DRAW_COUNT
    for name in (name for name in archive.namelist() if name.endswith(".csv")):
        assert not any(
            cell.startswith("=")
            for row in csv.reader(io.TextIOWrapper(archive.open(name), "utf-8-sig"))
            for cell in row
        )
    assert table_rendering.to_csv(pd.DataFrame({"@a": ["-x", "ok"], "n": [-1.5, 2]})).decode(
        "utf-8-sig"
    ).split() == [
        "'@a,n",
        "'-x,-1.5",
        "ok,2.0",
    ]


@pytest.mark.parametrize("separators", ["44", "59", "44/59/9"])
def test_libreoffice_imports_no_formula_with_any_separator(bundle, tmp_path, separators):
    require_dependency(executable := shutil.which("soffice"), "LibreOffice")
    notes = ["x;=1+1", "x;=1+1;y", 'x;"=1+1";y', "x\t=1+1", "x\n=1+1;y", "x; =1+1", "=1+1"]
    files = {name[7:]: bundle[1].read(name) for name in bundle[1].namelist() if name.startswith("tables/")}
    files |= {
        "notes.csv": table_rendering.to_csv(pd.DataFrame({"n": 1.5, "a;=1+1": notes})),
        "raw.csv": b"=1+1\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    options = [
        f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
        f"--infilter=CSV:{separators},34,76",
    ]
    subprocess.run(
        [executable, "--headless", *options, "--convert-to", "xlsx", *files], cwd=tmp_path, check=True
    )
    sheets = {path.stem: openpyxl.load_workbook(path).active for path in tmp_path.glob("*.xlsx")}
    sheets_with_formulas = [
        name for name, rows in sheets.items() if any(cell.data_type == "f" for row in rows for cell in row)
    ]
    assert (len(sheets), sheets_with_formulas) == (len(files), ["raw"])
    if separators == "44":
        assert sheets["coefficients"]["B2"].value == pytest.approx(bundle[0].fit().coefficients().iloc[0, 0])


def test_renderer_crash_fails_only_its_job():
    def run_render_job(text):
        spec = {"data": {"values": [{}]}, "mark": {"type": "text", "text": text}}
        job = jobs.Job(
            partial(worker.run_without_progress, partial(render_svg, spec)), queue=jobs.EXPORT_QUEUE
        )
        job.future.result()
        return job

    assert "crashed" in run_render_job("a\x0bb").error_message
    assert ">ab</text>" in run_render_job("ab").result


def render_svg(spec):
    return vl_convert.vegalite_to_svg(spec)


def test_report_is_independent_of_hidden_responses():
    def snapshot_report(table):
        blinded = bc.example("mtcars").replace(source=bc.Source.of(table), hide_responses=True)
        return [
            (
                section.texts,
                [figure.rows for figure in section.figures],
                [section_table.to_csv() for section_table in section.tables.values()],
            )
            for section in analysis_report.build_report_sections(blinded, None)
        ]

    table = bc.example("mtcars").table
    assert snapshot_report(table) == snapshot_report(table.assign(mpg=table["mpg"] * -1e6))


def test_control_character_in_label_is_rendered_as_space():
    table = (
        bc.example("penguins").table.replace("Gentoo", "Gen\x0btoo").rename(columns={"species": "kind\x1b"})
    )
    scenario = bc.Scenario(source=bc.Source.of(table), formula="body_mass_g ~ `kind\x1b`", informative=False)
    assert b">kind [Gen too]</text>" in export_bundle.build_report_html(
        scenario, worker_tasks.CachedComparison(scenario.compare())
    )


def test_report_starts_with_question_and_script_reproduces_both_fits(tmp_path):
    scenario = build_unsafe_names_scenario()
    flipper, sex = scenario.data.design.predictors
    slope = bc.Guess(case={flipper: 210}, baseline={flipper: 200}, value=1.1)
    scenario = scenario.with_pin().replace(
        guesses=[*scenario.guesses, slope],
        weights="bill_depth_mm",
        filters=[bc.Filter(column="island", without=["Dream", "'\"\n"])],
        test_rows=bc.Source.of(scenario.table[:40], "test"),
    )
    scenario = scenario.with_question(bc.level_pairs(scenario.data, sex)[0].replace(threshold=1.05))
    zipfile.ZipFile(
        io.BytesIO(export_bundle.build_zip(scenario, worker_tasks.CachedComparison(scenario.compare())))
    ).extractall(tmp_path)

    namespace = runpy.run_path(str(tmp_path / "analysis.py"))
    expected = scenario.fit().answers(scenario.questions, 0.9)
    assert namespace["post"].answers(namespace["questions"], 0.9).equals(expected)
    assert namespace["pinned_post"].coefficients().equals(scenario.as_pinned().fit().coefficients())

    page = BeautifulSoup((tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser")
    first_paragraph, result = page.find("h2").find_next("p").text, expected.iloc[0]
    assert first_paragraph.startswith(f"With {sex} male instead of female, the median")
    assert format_interval(result["lower"], result["upper"]) in first_paragraph
    assert first_paragraph.endswith(f"above 1.05 is {format_percent(result['probability'])}.")
    assert page.find("script") is None
    assert "Leave-one-out: The fits are scored on different rows" in page.text
    assert "Test: this fit's log score is" in page.text


def build_pooled_scenario():
    study = (
        TWO_EXPERTS.revealed().replace(robust=0.1).with_question(bc.Question(coefficient="wt", below=True))
    )
    study = bc.experts.with_expert_details(study, 0, name="<b>A</b> '''", role="<i>nurse</i>")
    study = bc.interview.with_answer(study, 0, best=41).with_guess(0, note="<img src=x> seen")
    return study.with_study(title="<script>Fuel</script>", date="2026-05-04", units={"mpg": "miles a gallon"})


def test_elicitation_record_is_complete_and_script_reproduces_pool(tmp_path):
    scenario = build_pooled_scenario()
    zipfile.ZipFile(
        io.BytesIO(export_bundle.build_zip(scenario, worker_tasks.CachedComparison(scenario.compare())))
    ).extractall(tmp_path)
    namespace = runpy.run_path(str(tmp_path / "analysis.py"))
    assert namespace["post"].weights.equals(scenario.fit().weights)

    page = BeautifulSoup((tmp_path / "record.html").read_text(encoding="utf-8"), "html.parser")
    assert not page(["script", "img", "i"])
    for fragment in (
        "<script>Fuel</script>",
        "2026-05-04",
        "Expert: <i>nurse</i>",
        "miles a gallon",
        "<img src=x> seen",
        "guess 1best guess4041",
        "As you said, the prior holds 90% from 20 to 30.",
        "B: Some answers were given or changed after responses had been shown",
        "The responses came into view at",
        scenario.source.digest,
        "a linear pool of 2 expert priors",
        f"Bayes Lab {bc.__version__}",
    ):
        assert fragment in page.text
    assert "No outcome data were in view" not in page.text


def run_script(scenario, directory):
    bc.save_scenario(scenario, directory / "scenario.json")
    (directory / "analysis.py").write_text(generate_script(scenario), encoding="utf-8")
    return runpy.run_path(str(directory / "analysis.py"))


@pytest.mark.parametrize("uploaded", [False, True])
@pytest.mark.parametrize("averaged", [False, True])
def test_exported_predictions_match_app_without_cached_comparison(averaged, uploaded, tmp_path):
    scenario = bc.example("diabetes").replace(averaged=averaged, threshold=150)
    cases = scenario.table[:3] if uploaded else pd.DataFrame([compute_central_case(scenario.data)])
    scenario = scenario.replace(uploaded_cases=bc.Source.of(cases) if uploaded else None)
    full_estimates, averaged_estimates = (
        fit.predict(cases)["estimate"] for fit in (scenario.fit(), scenario.compare())
    )
    assert not np.allclose(full_estimates, averaged_estimates, rtol=1e-4)
    zipfile.ZipFile(io.BytesIO(export_bundle.build_zip(scenario, None))).extractall(tmp_path)
    table = pd.read_csv(tmp_path / "tables" / "predictions.csv")
    for estimates in (table, run_script(scenario, tmp_path)["predictions"]):
        assert_allclose(estimates["estimate"], averaged_estimates if averaged else full_estimates)


def test_failed_model_averaging_does_not_fall_back_to_full_model():
    scenario = bc.example("mtcars").replace(averaged=True).with_models(always=["nothing"])
    section = next(
        section
        for section in analysis_report.build_report_sections(scenario, None)
        if section.title == "Predictions"
    )
    assert (section.tables, section.figures) == ({}, [])
    assert "could not be compared" in section.texts[0]


def test_exported_script_reports_missing_test_score_and_continues(tmp_path, capsys):
    cars = bc.example("mtcars").with_pin()
    namespace = run_script(cars.replace(test_rows=bc.Source.of(cars.table.drop(columns="hp"))), tmp_path)
    assert "No test score. " in capsys.readouterr().out
    assert {"predictions", "pinned_post"} <= namespace.keys()
