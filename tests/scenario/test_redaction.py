"""Tests that redacted files omit responses and that links omit uploaded data."""

import base64
import zlib

import numpy as np
import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.elicitation.candidate_cases import compute_central_case
from bayes_core.scenario.edits import model_changes, table_matching
from bayes_core.scenario.schema.archived_prior import ArchivedPrior
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests import oracles

CSV_BYTES = b"""Mean gain 7391.5
gain,who,dose,twice,arm
7301.25,Patient One,1.5,14602.5,a
about 7302,patient one,2.5,,b
-99,Patient Three,3.25,,a
7304.75,Patient Four,4.5,14609.5,b
7305.5,Patient Five,5.75,14611,a
7306.25,Patient Six,7.5,14612.5,b
"""
OPTIONS = (
    bc.ReadingOptions()
    .with_column("gain", missing=["about 7302", "-99"])
    .with_column("who", recode={"patient one": "Patient One"})
)
STUDY = bc.Scenario(
    source=bc.Source.read(CSV_BYTES, "trial.csv", OPTIONS),
    formula="gain ~ . - who - twice",
    guesses=[bc.Guess(case={"dose": 2, "arm": "a"}, value=7000)],
    uploaded_cases=bc.Source.read(
        b"id,dose,arm,Gain\nCase One,6.125,a,7399.5\nCase Two,2,b,7398\n", "new.csv"
    ),
)


def test_redacted_file_contains_only_predictors_and_requests_data_file(tmp_path):
    bc.save_scenario(STUDY.replace(hide_responses=True), tmp_path / "whole.json", responses=True)
    bc.save_scenario(STUDY, tmp_path / "expert.json", responses=False)
    text = (tmp_path / "expert.json").read_text()
    assert "7301.25" in (tmp_path / "whole.json").read_text()
    assert [secret for secret in ("7301", "7302", "7391", "7399", "14602", "atient") if secret in text] == []

    expert = bc.load_scenario(tmp_path / "expert.json")
    blind = STUDY.replace(hide_responses=True)
    assert bc.suggest_cases(expert.data).equals(bc.suggest_cases(blind.data))
    assert expert.cases.equals(blind.cases)
    revealed = bc.load_scenario(serialize_scenario(expert.with_guess(0, value=7100))).replace(
        hide_responses=False
    )
    with pytest.raises(bc.InputError, match=r"without its responses. Load 'trial\.csv'"):
        revealed.fit()
    revealed, notes = model_changes.with_file(revealed, CSV_BYTES, "trial.csv")
    revealed = model_changes.with_options(revealed, revealed.unresolved_issue.resolutions["missing"]())[0]
    assert notes == []
    assert revealed.fit().coefficients().equals(STUDY.with_guess(0, value=7100).fit().coefficients())


def test_link_omits_uploaded_data_and_preserves_reading_options():
    archived = ArchivedPrior(title="other.csv", formula="y ~ x", noise_note="Of another study")
    link = bc.to_link(STUDY.replace(set_aside=[archived]))
    text = zlib.decompress(base64.urlsafe_b64decode(link + "===")).decode()
    assert [secret for secret in ("7301", "atient", "Case", "6.125", "another") if secret in text] == []
    opened, notes = model_changes.with_file(bc.from_link(link), CSV_BYTES, "trial.csv")
    assert (opened.fit().coefficients().equals(STUDY.fit().coefficients()), notes) == (True, [])


def test_hidden_response_column_is_not_matched_automatically():
    blind = bc.example("mtcars").replace(hide_responses=True)
    unmatched = model_changes.with_source(blind, bc.Source.of(bc.example("mtcars").table))[0]
    with pytest.raises(bc.InputError, match="which column"):
        _ = unmatched.data
    data = table_matching.with_column_match(unmatched, *unmatched.unmatched, "mpg")[0].data
    assert (data.response.column, "mpg" in data.ranges, "wt" in data.ranges) == ("mpg", False, True)


@pytest.mark.parametrize("seed", range(20))
def test_suggested_cases_never_duplicate_data_rows(seed):
    rng = np.random.default_rng(seed)
    table = oracles.make_random_table(seed, int(rng.choice([8, 15, 60, 3000])), int(rng.integers(1, 4)))
    decimals = (1 if len(table) > 100 else 0) + seed % 2
    table = table.drop(columns="y").mul(10).round(decimals).drop_duplicates()
    table["arm"] = rng.choice(["a", "b"], len(table))
    data = bc.Predictors("y ~ .", table)
    cases = pd.concat([bc.suggest_cases(data), pd.DataFrame([compute_central_case(data)])])
    assert cases.merge(table).empty
    assert not bc.extrapolated(data, cases)[0].any(axis=None)
    assert bc.review(data, bc.PseudoObservations(cases[:-1].assign(y=1))).flat == []
