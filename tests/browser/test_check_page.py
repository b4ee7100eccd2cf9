"""These tests cover the Check page, and model comparison and prediction on large inputs."""

import io
import runpy
import zipfile

import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.formatting import format_percent
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests import oracles
from tests.browser.page_assertions import assert_shows_scenario, read_scenario
from tests.checks.test_whole_data import CSV_BYTES


def test_influential_row_is_labelled_excluded_and_restored(open_app, tmp_path):
    visitor = open_app("data")
    visitor.select_tab("Upload").upload("a.csv", CSV_BYTES).type("formula", "y ~ x")
    visitor.go_to_page("Check")
    assert "D (line 7)" in visitor.select_tab("Fit").get_chart_texts()
    visitor.select_tab("Influential rows").press("leave out 7").reload()
    expected = bc.Scenario(
        source=bc.Source.read(CSV_BYTES, "a.csv"), formula="y ~ x", left_out=[7], informative=False
    )
    assert "4 rows, 1 left out" in visitor.text
    assert_shows_scenario(visitor.go_to_page("Explore"), expected)
    zipfile.ZipFile(io.BytesIO(visitor.click("Save and share").download("All of it"))).extractall(tmp_path)
    assert runpy.run_path(str(tmp_path / "analysis.py"))["data"].n == 4
    assert "Left out by choice: D (line 7)" in (tmp_path / "report.html").read_text()
    visitor.page.keyboard.press("Escape")
    assert_shows_scenario(
        visitor.go_to_page("Check").click("Put back D").go_to_page("Explore"), expected.replace(left_out=())
    )


def test_sensitivity_uses_model_comparison_prior_and_lists_all_tipping_points(open_app):
    visitor = open_app("models").select_option("prior", "zellner-siow").type("scale", 0.5).go_to_page("Check")
    assert "compared under another prior (Zellner–Siow)" in visitor.text
    assert "scale" in visitor.get_control("vary").locator("option").evaluate_all(
        "(options) => options.map((option) => option.value)"
    )
    visitor.go_to_page("Data").select_option("example", "crime")
    visitor.go_to_page("Models").select_option("prior", "hyper-g").go_to_page("Check")
    assert "The scale of g" in visitor.get_chart_texts(1)
    notes = bc.sensitivity(read_scenario(visitor).data, None, "g").notes
    assert len(notes) > 6
    visitor.go_to_page("Models").select_option("prior", "g").go_to_page("Check")
    assert visitor.page.locator(".scrolling li").all_inner_texts()[1:] == notes


def test_enumeration_shows_provisional_sample_and_drag_reweights_models(open_app):
    scenario = bc.Scenario(
        source=bc.Source.of(oracles.make_random_table(0, 80, 26)), formula="y ~ .", informative=False
    )
    visitor = open_app("models").click("Save and share")
    file = {"name": "study.json", "mimeType": "application/json", "buffer": serialize_scenario(scenario)}
    visitor.page.locator("input[type=file]").set_input_files(file)
    visitor.page.get_by_text("Provisional: sampled").wait_for()
    visitor.page.get_by_text("Exact, over 67,108,864 models").wait_for(timeout=120_000)
    assert format_percent(scenario.compare().rank_models(1)[0][1]) in (
        texts_before := visitor.wait_until_idle().get_chart_texts()
    )
    visitor.drag_slider(visitor.get_control("g slider"), 0.4)
    visitor.page.get_by_text("Until you let go, reweighted").wait_for()
    assert visitor.wait_until_idle().get_chart_texts() != texts_before


def test_model_averaged_predictions_cover_thousands_of_cases(open_app):
    cars = bc.example("mtcars").replace(averaged=True)
    cases = cars.table[["disp", "hp", "wt"]].sample(5000, replace=True, random_state=0) * 1.01
    visitor = open_app(f"predict?s={bc.to_link(cars)}").upload("new.csv", cases.to_csv(index=False).encode())
    assert "first 300 of 5,000 cases" in visitor.text
    table = pd.read_csv(io.BytesIO(visitor.select_tab("Table").download("CSV")))
    assert table["new_upper"].tolist() == pytest.approx(cars.compare().predict(cases)["new_upper"].tolist())
