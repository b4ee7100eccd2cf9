"""Tests that files, links and persisted sessions of released formats reproduce their results."""

import base64
import json
import zlib
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.scenario.edits import model_changes
from bayes_core.scenario.storage.serialization import serialize_outline, serialize_scenario
from bayes_ui.session import state_serialization
from bayes_ui.session.table_store import TableStore

DIRECTORIES = {version: Path(__file__).parents[1] / "fixtures" / f"version-{version}" for version in (2, 3)}
TRIAL_CSV = DIRECTORIES[2] / "trial.csv"
EXPECTED = {
    version: json.loads((directory / "expected.json").read_text())
    for version, directory in DIRECTORIES.items()
}
BROWSER_STORAGE = {
    version: json.loads((directory / "browser-storage.json").read_text())
    for version, directory in DIRECTORIES.items()
}
SCENARIOS = [(version, name) for version in EXPECTED for name in EXPECTED[version] if name != "kept"]
FORMAT_3_NAMES = [name for version, name in SCENARIOS if version == 3]


def assert_results(scenario, expected):
    distribution = bc.prior_alone(scenario.data, scenario.prior) if scenario.is_blind else scenario.fit()
    assert_allclose(distribution.coefficients(scenario.level), expected["coefficients"], rtol=1e-9)
    assert scenario.is_blind == ("inclusion" not in expected)
    if not scenario.is_blind:
        assert_allclose(scenario.compare().inclusion, expected["inclusion"], rtol=1e-9)


def decompress_link(link):
    return zlib.decompress(base64.urlsafe_b64decode(link + "==="))


@pytest.mark.parametrize(("version", "name"), SCENARIOS)
def test_released_file_reproduces_results_and_round_trips(version, name):
    scenario = bc.load_scenario(DIRECTORIES[version] / f"{name}.json")
    assert_results(scenario, EXPECTED[version][name])
    assert bc.load_scenario(serialize_scenario(scenario)) == scenario


@pytest.mark.parametrize(("version", "name"), SCENARIOS)
def test_released_link_reproduces_results(version, name):
    scenario = bc.from_link(EXPECTED[version][name]["link"])
    if scenario.source.is_pending:
        scenario = model_changes.with_file(scenario, TRIAL_CSV.read_bytes(), "trial.csv")[0]
    assert_results(scenario, EXPECTED[version][name])


@pytest.mark.parametrize("name", FORMAT_3_NAMES)
def test_format_3_file_reserializes_to_identical_bytes(name):
    content = (DIRECTORIES[3] / f"{name}.json").read_bytes()
    assert serialize_scenario(bc.load_scenario(content)).decode() == content.decode()


@pytest.mark.parametrize("name", FORMAT_3_NAMES)
def test_format_3_link_reserializes_to_identical_payload(name):
    link = EXPECTED[3][name]["link"]
    for scenario in (bc.from_link(link), bc.load_scenario(DIRECTORIES[3] / f"{name}.json")):
        assert decompress_link(bc.to_link(scenario)) == decompress_link(link)


@pytest.mark.parametrize("version", DIRECTORIES)
def test_persisted_history_restores_tables_of_every_step(version):
    storage = BROWSER_STORAGE[version]
    header, history = state_serialization.deserialize_state(storage["kept"][0]["state"].encode())
    cipher = state_serialization.TableCipher(header.key)
    table_store = TableStore(
        {
            name: cipher.decrypt(name, base64.b64decode(storage["parts"][cipher.derive_label(name)]))
            for name in header.parts
        }
    )
    assert [bc.load_scenario(serialize_outline(step)) for step in history] == history
    history = [table_store.restore_tables(step)[0] for step in history]
    sources = [source for step in history for source in (step.source, *step.other_tables.values())]
    assert [source.name for source in sources if source.is_pending] == []
    assert {"trial.csv", "test.csv", "cases.csv", "more cases.csv"} < {source.name for source in sources}
    assert_results(history[1], EXPECTED[version]["revealed"])
    assert_results(history[header.position], EXPECTED[version]["kept"])
