"""Tests of scenario serialization, links, and changes of formula or data source."""

import base64
import json
import math
import os
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.scenario.edits import model_changes
from bayes_core.scenario.edits.initial_formula import suggest_formula
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests import oracles

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
CARS = bc.example("mtcars")


def test_format_1_file_and_link_load_all_fields():
    saved = json.loads((FIXTURE_DIRECTORY / "version-1.json").read_bytes())
    scenario = bc.load_scenario(FIXTURE_DIRECTORY / "version-1.json")
    opened = json.loads(serialize_scenario(scenario))["scenario"]
    assert saved["scenario"].pop("source").items() <= opened["source"].items()
    assert saved["scenario"].pop("models").items() <= opened["models"].items()
    for saved_guess, opened_guess in zip(saved["scenario"].pop("guesses"), opened["guesses"], strict=True):
        assert saved_guess.items() <= opened_guess.items()
    assert saved["scenario"].items() <= opened.items()
    x = np.column_stack([np.ones(6), np.log([10, 40, 50, 5, 35, 60]), [0, 1, 1, 0, 1, 0]])
    guess_x = np.column_stack([np.ones(3), np.log([10, 50, 30]), [0, 0, 1]])
    y, guess_y = np.array([4.1, 5.3, 6, 3.8, 5.9, 6.4]), np.array([4, 6, 5.5])
    assert_allclose(
        scenario.fit().beta.location,
        oracles.compute_posterior(x, y, guess_x, guess_y, np.array([0.5, 2, 1]), 1, 0.2)[0],
    )

    linked = bc.from_link(
        f"http://localhost:8501/models?lesson=x&s={(FIXTURE_DIRECTORY / 'version-1.link').read_text()}"
    )
    assert linked.source.is_pending
    restored, notes = model_changes.with_file(
        linked, scenario.table.to_csv(index=False).encode(), "field.csv"
    )
    assert (restored.replace(source=scenario.source), restored.source.rows, notes) == (
        scenario,
        scenario.source.rows,
        [],
    )


@pytest.mark.parametrize("name", bc.EXAMPLES)
def test_examples_fit_and_round_trip_through_file_and_link(name):
    scenario = bc.example(name)
    assert np.isfinite(scenario.fit().coefficients()).all(axis=None)
    assert bc.from_link(bc.to_link(scenario)) == bc.load_scenario(serialize_scenario(scenario)) == scenario


def test_special_values_round_trip_through_file():
    table = pd.DataFrame(
        {"y": [1 / 3, -0.0, np.nan], "far": [np.inf, 1e-300, -np.inf], 'é "\n': ["NA", None, "1"]}
    )
    scenario = bc.Scenario(source=bc.Source.of(table), formula="y ~ 1")
    loaded = bc.load_scenario(b"\xef\xbb\xbf" + serialize_scenario(scenario))
    assert loaded == scenario
    pd.testing.assert_frame_equal(loaded.table, table)


def test_link_omits_uploaded_rows():
    scenario = bc.Scenario(
        source=bc.Source.of(oracles.make_random_table(0, 5000).assign(who="secret")), formula="y ~ x0"
    )
    payload = zlib.decompress(base64.urlsafe_b64decode(bc.to_link(scenario) + "==="))
    assert len(payload) < 150
    assert b"secret" not in payload


def test_oversized_link_is_rejected():
    note = base64.b64encode(np.random.default_rng(0).bytes(3700)).decode()
    with pytest.raises(bc.InputError, match="too long for a link"):
        bc.to_link(CARS.replace(noise_note=note))


def encode_link(content):
    return base64.urlsafe_b64encode(
        zlib.compress(content if isinstance(content, bytes) else json.dumps(content).encode())
    ).decode()


VALID_SCENARIO = {"source": {"example": "mtcars"}, "formula": "mpg ~ wt"}


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (bc.to_link(CARS)[:-20], "cut off"),
        ("not a link", "changed or lost"),
        (encode_link(b" " * 3_000_000), "expands past the limit"),
        (encode_link(b"[" * 100_000), "not valid JSON"),
        (encode_link([1]), "not a Bayes Lab scenario"),
        (encode_link({"version": 4, "scenario": {}}), "newer version"),
        (
            encode_link({"version": 1, "scenario": VALID_SCENARIO | {"level": 7}}),
            "'level' of 'scenario' must be at most 0.9999",
        ),
        (
            encode_link({"version": 1, "scenario": VALID_SCENARIO | {"run": "x"}}),
            "'run' of 'scenario' is not a known field",
        ),
        (encode_link({"version": 1, "scenario": VALID_SCENARIO | {"a": math.nan}}), "finite"),
        (
            encode_link({"version": 1, "scenario": VALID_SCENARIO | {"source": {"example": "../x"}}}),
            "no example",
        ),
    ],
    ids=range(10),
)
def test_invalid_link_raises_descriptive_error(link, message):
    with pytest.raises(bc.InputError, match=message):
        bc.from_link(link)


def test_incomplete_guesses_are_kept_but_excluded_from_fit():
    scenario = CARS.replace(guesses=[bc.Guess(case={"wt": 3}), *CARS.guesses])
    assert scenario.unfinished == {0: "disp, hp and mpg"}
    assert scenario.fit().coefficients().equals(CARS.fit().coefficients())
    with pytest.raises(bc.InputError, match="Guess 3: d is −1"):
        scenario.with_guess(2, d=-1).fit()


def test_comparison_with_too_few_guesses_falls_back_to_g_prior():
    assert CARS.with_guess(0, active=False).compare().inclusion.equals(bc.compare(CARS.data).inclusion)


def test_response_transform_recomputes_b():
    log_scenario, notes = model_changes.with_formula(CARS, "log(mpg) ~ disp + hp + wt")
    assert math.sqrt(log_scenario.b / log_scenario.a) == pytest.approx(math.log(35 / 25) / 1.645, rel=2e-3)
    assert (log_scenario.guesses, "derived again" in str(notes[0])) == (CARS.guesses, True)
    assert model_changes.with_formula(log_scenario, CARS.formula)[0].b == pytest.approx(CARS.b)
    without_guesses, notes = model_changes.with_formula(
        CARS.replace(guesses=(), noise_at=None), "log(mpg) ~ wt"
    )
    assert (without_guesses.a, without_guesses.b, "State the noise again" in str(notes[0])) == (0, 0, True)


def test_formula_change_keeps_only_applicable_settings():
    forced = CARS.with_models(always=["hp"])
    wider, notes = model_changes.with_formula(forced, "mpg ~ wt + qsec")
    assert (wider.guesses, wider.models.always) == (CARS.guesses, ())
    assert "4 guesses need a value for qsec" in str(notes[0])
    other, notes = model_changes.with_formula(CARS.with_guess(0, value=30), "hp ~ wt")
    assert (other.guesses, other.b, "about 'mpg' is set aside" in str(notes[0])) == ((), 0, True)


def test_new_data_keep_prior_elicited_on_ranges_but_not_example_prior():
    source = bc.Source.of(CARS.table.head(20))
    replaced, _ = model_changes.with_source(CARS, source)
    assert (replaced.formula, replaced.guesses, replaced.prior) == (CARS.formula, (), None)
    ranges = tuple(bc.Range(name=name, low=1, high=400) for name in ("disp", "hp", "wt"))
    assert (
        model_changes.with_source(CARS.replace(source=bc.Source(ranges=ranges)), source)[0].prior.guess_count
        == 4
    )


def test_suggested_formula_excludes_identifier_columns():
    table = oracles.make_random_table(0, 30, 2).assign(
        id=range(30), name=[f"n{i}" for i in range(30)], g=["a", "b"] * 15
    )
    assert suggest_formula(bc.Source.of(table).load().table) == "y ~ x0 + x1 + g"


def test_table_with_infinite_predictor_loads_without_that_term():
    table = CARS.table.assign(wt=CARS.table["wt"].mask(CARS.table.index == 3, np.inf))
    loaded, notes = model_changes.with_source(CARS, bc.Source.of(table))
    assert "wt" not in loaded.data.design.predictors
    assert "'wt' is infinite: ∞ in row 4" in str(notes[0])


def test_failed_save_preserves_existing_file(tmp_path, monkeypatch):
    path, changed = tmp_path / "study.json", CARS.replace(level=0.5)
    bc.save_scenario(CARS, path)
    path.chmod(0o600)

    def raise_disk_full(_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(OSError, match="No space"):
            bc.save_scenario(changed, path)
    assert (bc.load_scenario(path), list(tmp_path.iterdir())) == (CARS, [path])
    bc.save_scenario(changed, path)
    assert (bc.load_scenario(path), path.stat().st_mode & 0o777) == (changed, 0o600)
