"""These tests follow irregular data files from upload to the fitted results."""

import json
import sys

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.elicitation.candidate_cases import compute_central_case
from tests.browser.page_assertions import assert_shows_results, read_scenario
from tests.harness import Server
from tests.io.sample_files import FIXTURE_DIRECTORY
from tests.scenario.test_reopening import SAVED_STATES as FORMAT_1
from tests.scenario.test_reopening import VERSION_1_DIRECTORY

SOIL_CSV = """Soil survey, upper farm

plot;půda;sown;rain;dose;yield
;;;mm;;t/ha
P1;clay;02.03.2026;12,5;10 mg;4,1
P2;Clay;05.03.2026;30;20 mg;5,3
P3;loam;14.03.2026;-99;30 mg;6,0
P4;loam;18.03.2026;21,25;10 mg;3,8
P5;clay;22.03.2026;44;lost;5,9
P6;loam;02.04.2026;17;20 mg;4,7
P7;clay;11.04.2026;38;40 mg;#DIV/0!
P8;clay;19.04.2026;26;15 mg;6,4
P9;loam;25.04.2026;33;25 mg;6,9
P10;clay;28.04.2026;19;35 mg;5,5
Celkem;;;100;;30
""".encode("cp1250")
EXPECTED_TABLE = pd.DataFrame(
    {
        "půda": ["clay", "clay", "loam", "loam", "clay", "loam", "clay", "clay", "loam", "clay"],
        "sown": pd.Timestamp("2026-03-02") + pd.to_timedelta([0, 3, 12, 16, 20, 31, 40, 48, 54, 57], "D"),
        "rain": [12.5, 30, np.nan, 21.25, 44, 17, 38, 26, 33, 19],
        "dose": [10, 20, 30, 10, np.nan, 20, 40, 15, 25, 35],
        "yield": [4.1, 5.3, 6, 3.8, 5.9, 4.7, np.nan, 6.4, 6.9, 5.5],
    }
)


def get_excluded_lines(visitor):
    return visitor.page.locator(".file .left-out th").all_text_contents()


def assert_shows_fit(visitor, formula):
    data = bc.Regression(formula, EXPECTED_TABLE)
    assert_shows_results(visitor.go_to_page("Explore"), bc.fit(data), bc.compare(data))


def test_read_options_are_displayed_editable_and_persisted(open_app):
    visitor = open_app("data").select_tab("Upload").upload("soil.csv", SOIL_CSV)
    assert "Line 15 ('Celkem') may be a summary" in visitor.go_to_page("Explore").text
    visitor.press("drop").go_to_page("Data").select_option("encoding", "cp1250")
    assert (get_excluded_lines(visitor), visitor.get_control("header").input_value()) == (["1", "15"], "3-4")
    visitor.click("Merge them").click("Count '-99' as missing").select_option("predictors", "dose")
    assert visitor.page.locator(".file .doubted").all_text_contents() == ["lost"]
    assert visitor.press("missing").get_overflow() == [0, 0]
    assert visitor.select_tab("Columns").text.count("1 missing") == 3
    assert visitor.page.locator(".bars-cell").nth(3).get_attribute("title") == "From 12.5 to 44"
    formula = "yield ~ půda + sown + rain + dose"
    assert_shows_fit(visitor, formula)

    visitor.open(visitor.page.url).go_to_page("Data").upload("soil.csv", SOIL_CSV)
    assert "Is it data?" not in visitor.text
    assert_shows_fit(visitor, formula)
    visitor.go_to_page("Data").type("left out", "1, 5-6, 15")
    assert (get_excluded_lines(visitor), "5 rows used" in visitor.text) == (["1", "5", "6", "15"], True)
    assert_shows_fit(visitor.click("Undo"), formula)


def test_rejected_file_shows_invalid_line_and_can_be_repaired(open_app):
    visitor = open_app("data")
    visitor.select_tab("Upload")
    visitor.upload("a.csv", b"x,n,y\n1,a,2\n3,Smith, J,4\n5,b,7\n6,a,7\n8,b,9\n")
    assert "Line 3 has 4 cells" in visitor.text
    assert "Smith" in visitor.page.locator(".file .doubted").all_text_contents()
    assert read_scenario(visitor) == bc.example("mtcars")
    assert "4 rows used" in visitor.press("drop").text
    assert "no numeric column" in visitor.select_option("separator", ";").text
    assert visitor.press("cancel").get_control("separator").input_value() == ","


def test_date_predictor_is_formatted_as_date_on_every_page(open_app):
    visitor = open_app("data")
    visitor.select_tab("Upload").upload("soil.csv", SOIL_CSV).press("drop")
    visitor.type("formula", "yield ~ sown")
    assert "Apr 2026" in visitor.select_tab("Plots").get_chart_texts()
    visitor.go_to_page("Elicit").press("suggest").type("case 0 0", "2026-03-01").enter_guess(0, 4)
    visitor.enter_guess(1, 7)
    scenario = read_scenario(visitor)
    assert scenario.guesses[0].case == {"sown": "2026-03-01"}
    data = bc.Regression("yield ~ sown", EXPECTED_TABLE)
    cases = {"sown": pd.to_datetime([guess.case["sown"] for guess in scenario.guesses]), "yield": [4, 7]}
    prior = bc.PseudoObservations(cases)
    assert_shows_results(visitor.go_to_page("Explore"), bc.fit(data, prior))
    visitor.go_to_page("Check")
    visitor.go_to_page("Models")
    visitor.go_to_page("Predict").select_tab("Effects").select_tab("Table")
    assert compute_central_case(data)["sown"] == "2026-03-24" in visitor.text
    visitor.upload("new.csv", b"Next year\nsown\n01/02/2027\n03/04/2027\n")
    assert "Line 1, above the table, was left out" in visitor.text
    assert "2027-02-01" in visitor.press("day").text
    assert b"2026-04-28" in visitor.click("Save and share").download("Report")


def test_format_1_link_accepts_original_file_and_reports_parsing_change(open_app):
    visitor = open_app(f"data?s={FORMAT_1['summed.csv']['link']}")
    visitor.upload("summed.csv", (VERSION_1_DIRECTORY / "summed.csv").read_bytes())
    assert "it now reads differently: Line 11 was left out as a summary" in visitor.text


def test_command_line_file_reports_excluded_lines(open_app):
    command = [sys.executable, "-m", "bayes_ui.server.launcher", str(FIXTURE_DIRECTORY / "plots.ods")]
    with Server(command=command) as server:
        visitor = open_app(server=server)
        assert "Lines 11 and 12 were left out as a summary" in visitor.text
        assert get_excluded_lines(visitor.go_to_page("Data")) == ["1", "11", "12", "14"]


def test_old_link_preserves_guesses_and_filters_when_parsing_differs(open_app):
    directory = FIXTURE_DIRECTORY.parent / "version-2"
    link = json.loads((directory / "readings.json").read_text())["seen"]["link"]
    visitor = open_app(f"?s={link}").upload("declared.dta", (directory / "declared.dta").read_bytes())
    assert "'seen' has a date format (%tdnn/dd/CCYY)" in visitor.text
    assert "seen (was 23440)" in visitor.reload().text
    assert "Set aside: waited up to 54000000" in visitor.go_to_page("Data").select_tab("Rows").text
    assert [row_filter.column for row_filter in read_scenario(visitor.press("restore filter 0")).filters] == [
        "born",
        "waited",
    ]
