"""Tests that test rows, uploaded cases and replies are parsed and matched like the primary data."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core import experts, interview, remote
from bayes_core.formatting import format_number
from bayes_core.interactive.scenario_batch import ScenarioBatch
from bayes_core.scenario import secondary_tables
from bayes_core.scenario.edits import model_changes, table_matching
from bayes_core.scenario.storage.serialization import serialize_scenario
from bayes_ui.views import prediction_views, table_rendering
from bayes_ui.views.score_views import FitScores
from tests.ui.test_prior_log import enter_judgements, start_study, upload_file


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    age, site = rng.integers(30, 70, row_count), np.resize(["Genève", "St Gallen"], row_count)
    pain = rng.normal(0.5 * age + 4 * (site == "Genève"), 3).round(1)
    return pd.DataFrame({"Patient ID": 1001 + np.arange(row_count), "age": age, "site": site, "pain": pain})


def to_csv(table):
    return table.to_csv(index=False).encode()


DATA, TEST = make_table(40, 1), make_table(12, 2)
OPTIONS = bc.ReadingOptions().with_column("age", missing=["-99", "refused"])
OPTIONS = OPTIONS.with_column("site", recode={"GE": "Genève"})
STUDY = bc.Scenario(
    source=bc.Source.read(to_csv(DATA), "data.csv", OPTIONS), formula="pain ~ age + site", informative=False
)
UNCLEANED_TEST = TEST.astype({"age": str}).set_axis(["Patient ID", "AGE", "Site", "Pain"], axis=1)
UNCLEANED_TEST.loc[[0, 1], "AGE"] = ["-99", "refused"]
UNCLEANED_TEST.loc[[2, 3, 4], "Site"] = ["GE", "st_gallen", "GENEVE"]


def with_test_rows(scenario, table):
    return scenario.replace(
        test_rows=secondary_tables.read_secondary_file(scenario, to_csv(table), "test.csv")
    )


def test_test_rows_inherit_missing_codes_recodings_and_column_names():
    expected = STUDY.fit().score(TEST[2:])
    scenario = with_test_rows(STUDY, UNCLEANED_TEST)
    # Missing-value codes may be declared after the test file is uploaded.
    undeclared = with_test_rows(
        STUDY.replace(source=bc.Source.read(to_csv(DATA), "data.csv")), UNCLEANED_TEST
    )
    for variant in (
        scenario,
        bc.load_scenario(serialize_scenario(scenario)),
        model_changes.with_options(undeclared, OPTIONS)[0],
    ):
        assert_allclose(variant.fit().score(variant.test_table), expected)


def test_names_match_when_study_has_several_spellings():
    options = OPTIONS.with_column("site", recode={"GE": "Genève", "geneve": "Genève"})
    study = STUDY.replace(source=STUDY.source.reread(options)).with_study(former_names={"Age": "age"})
    assert_allclose(
        study.fit().score(with_test_rows(study, UNCLEANED_TEST).test_table), STUDY.fit().score(TEST[2:])
    )


def test_uploaded_cases_are_matched_and_preserve_identifiers():
    cases = UNCLEANED_TEST.assign(
        **{"Patient ID": [f"{i:05}" for i in range(1234, 1246)], "code": 10**17 + 1}
    )
    scenario = STUDY.replace(
        uploaded_cases=secondary_tables.read_secondary_file(STUDY, to_csv(cases), "cases.csv")
    )
    case_predictions = prediction_views.Predictions.from_cases(
        scenario.data, scenario.fit(), scenario.cases, 0.95
    )
    exported = pd.read_csv(io.BytesIO(case_predictions.to_csv(None)), dtype=str)
    assert exported.loc[0, ["Patient ID", "code", "age"]].tolist() == [
        "01236",
        str(10**17 + 1),
        str(TEST["age"][2]),
    ]
    assert_allclose(exported["estimate"].astype(float), STUDY.fit().predict(TEST[2:])["estimate"])
    assert "Case 3: Patient ID 01236" in str(
        case_predictions.build_figure([0], ScenarioBatch([scenario])).rows
    )


def test_text_column_is_parsed_as_numeric_when_formula_uses_it():
    scenario = with_test_rows(STUDY.replace(formula="pain ~ site"), UNCLEANED_TEST.replace("refused", "-99"))
    scenario = scenario.replace(formula=STUDY.formula)
    assert_allclose(scenario.fit().score(scenario.test_table), STUDY.fit().score(TEST[2:]))


def test_numeric_identifier_labels_rows_and_is_exported_unrounded():
    assert STUDY.get_row_labels([2]) == {4: "Patient ID 1003 (line 4)"}
    assert b"\n1001," in table_rendering.to_csv(STUDY.table)


def test_filtered_test_rows_are_counted_and_both_fits_use_same_rows():
    test = TEST.assign(site=TEST["site"].mask(TEST["age"] == TEST["age"].max()))
    pinned = STUDY.replace(formula="pain ~ age").with_pin()
    scenario = with_test_rows(
        pinned.replace(formula=STUDY.formula, filters=[bc.Filter(column="age", low=45)]), test
    )
    outside_count = int((test["age"] < 45).sum())
    assert (
        f"{outside_count} of the 12 test rows fall outside the row filters, and are still scored."
        in FitScores.from_scenario(scenario).verdicts
    )
    scores = FitScores.from_scenario(scenario.replace(filter_test_rows=True))
    filtered_rows = test[test["age"] >= 45].dropna()
    expected = [format_number(variant.fit().score(filtered_rows)["rmse"]) for variant in (scenario, pinned)]
    assert scores.table.loc["test error"].tolist() == expected
    assert any(verdict.startswith("Test: this fit's log score is") for verdict in scores.verdicts)


def test_compare_fits_reports_winner_only_for_significant_difference():
    fits = [
        bc.fit(bc.Regression(formula, DATA))
        for formula in ("pain ~ age", "pain ~ I(age / 7 + 1)", "pain ~ 1")
    ]
    comparison = bc.compare_fits(fits[0], fits[1])
    assert (comparison.difference != 0, comparison.winner) == (True, None)
    assert [bc.compare_fits(*pair).winner for pair in (fits[::2], fits[::-2])] == ["first", "second"]
    assert bc.compare_fits(*fits[::2], TEST[:1]).winner is None
    scenario = STUDY.replace(formula="pain ~ age").with_pin().replace(formula="pain ~ I(age / 7 + 1)")
    assert FitScores.from_scenario(scenario).verdicts == ["Leave-one-out: the two fits score the same."]


def invite_expert():
    session = start_study()
    session.commit(experts.with_expert(experts.with_expert(session.scenario, "Surgeon"), "Remote"))
    remote_session = type(session)(bc.from_link(bc.to_link(remote.invitation(session.scenario, 1))))
    enter_judgements(remote_session)
    return session, remote_session


@pytest.mark.parametrize("is_renamed", [False, True])
def test_reply_to_earlier_invitation_follows_renamed_columns(is_renamed):
    session, remote_session = invite_expert()
    study, reply = upload_file(session).scenario, bc.from_link(bc.to_link(remote_session.scenario))
    if is_renamed:
        table = study.table.set_axis(["Arm", "score"], axis=1)
        study = model_changes.with_file(session.undo_stack[-1], to_csv(table), "trial.csv")[0]
        study = table_matching.with_column_match(study, "pain", "score")[0]
    members = remote.merged(study, reply).pool_members
    assert_allclose(*(bc.fit(study.data, prior).coefficients() for prior in members.values()))


def test_older_reply_overwrites_newer_only_with_replace_newer():
    session, remote_session = invite_expert()
    older = bc.from_link(bc.to_link(remote_session.scenario))
    newer = bc.from_link(bc.to_link(interview.with_answer(remote_session.scenario, 0, best=60)))
    study = remote.merged(remote.merged(remote.merged(session.scenario, older), newer), newer)
    study = bc.load_scenario(serialize_scenario(study))
    with pytest.raises(bc.InputError, match="older than the answers"):
        remote.merged(study, older)
    assert remote.merged(study, older, replace_newer=True).scenarios_by_expert["Remote"].guesses[0].best == 55
    assert remote.is_reply_older(study, older.replace(answered_at=None)) is None


def test_remote_expert_can_reply_after_reset():
    session, remote_session = invite_expert()
    remote_session.reset()
    assert not remote_session.scenario.has_judgements
    enter_judgements(remote_session)
    assert list(remote.merged(session.scenario, remote_session.scenario).pool_members) == [
        "Surgeon",
        "Remote",
    ]
