"""These tests cover share links, scenario files and downloads."""

import io
import zipfile
from types import SimpleNamespace

import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.scenario.storage.serialization import serialize_scenario
from bayes_ui.web import addresses
from tests.browser.conftest import require_dependency
from tests.browser.page_assertions import assert_shows_scenario, read_share_link
from tests.harness import Server
from tests.scenario.test_scenario import FIXTURE_DIRECTORY

CARS = bc.example("mtcars")


def test_link_to_uploaded_data_prompts_for_file(open_app):
    scenario = bc.load_scenario(FIXTURE_DIRECTORY / "version-1.json")
    visitor = open_app(f"?s={(FIXTURE_DIRECTORY / 'version-1.link').read_text().strip()}")
    assert "Load 'field.csv' again" in visitor.text
    visitor.go_to_page("Data").upload("field.csv", scenario.table.to_csv(index=False).encode())
    assert_shows_scenario(visitor.go_to_page("Explore"), scenario)


def test_scenario_files_round_trip_and_invalid_input_preserves_state(open_app):
    scenario = bc.load_scenario(FIXTURE_DIRECTORY / "version-1.json")
    visitor = open_app("?s=damaged")
    assert "link is damaged" in visitor.text
    visitor.click("Save and share").upload("saved.json", serialize_scenario(scenario))
    visitor.click("Save and share")
    visitor.upload("new.json", serialize_scenario(CARS).replace(b'"version": 3', b'"version": 9'))
    assert "newer version" in visitor.text
    assert_shows_scenario(visitor, scenario)
    assert bc.load_scenario(visitor.click("Save and share").download("Scenario file, with")) == scenario
    assert b"Last year" in visitor.download("Report")
    assert "tables/inclusion.csv" in zipfile.ZipFile(io.BytesIO(visitor.download("All of it"))).namelist()


def test_chart_downloads_as_png(open_app):
    visitor = open_app()
    visitor.page.get_by_test_id("stVegaLiteChart").first.hover(position={"x": 20, "y": 20})
    assert visitor.download("PNG").startswith(b"\x89PNG")


def test_prediction_export_has_id_columns_and_new_dataset_clears_cases(open_app):
    visitor = open_app("predict")
    visitor.upload("new.csv", b"car,disp,hp,wt,note\nA-1,150,100,2.5,\nB-2,200,90,3,x\n")
    table = pd.read_csv(io.BytesIO(visitor.select_tab("Table").download("CSV")))
    assert table["car"].tolist() == ["A-1", "B-2"]
    assert table["estimate"].tolist() == pytest.approx(CARS.fit().predict(table)["estimate"].tolist())
    assert (
        "new.csv"
        not in visitor.go_to_page("Data").select_option("example", "automobiles").go_to_page("Predict").text
    )


def test_share_link_uses_network_address_and_is_copyable_over_plain_http(open_app):
    assert "this computer only" in open_app().click("Save and share").page.locator("body").inner_text()
    host = addresses.find_network_address("0.0.0.0")
    require_dependency(host, "a network interface")
    with Server("--server.address", "0.0.0.0") as server:
        link = read_share_link(open_app(server=server).type("guess 0", 30))
        assert link.startswith(f"http://{host}:{server.port}/?s=")
        student = open_app(server=SimpleNamespace(url=link), host=host)
        assert not student.page.evaluate("isSecureContext")
        student.click("Save and share").click("Copy").page.keyboard.press("Escape")
        student.go_to_page("Elicit").get_control("note 0").press("Control+v")
        assert student.get_control("note 0").input_value() == link
        student.go_to_page("Data").select_tab("Upload").upload("a.csv", b"x,y\n2,2\n3,5\n7,6\n")
        assert "3 rows used" in student.reload().text
