"""Tests of elicited judgements, their conversion to a prior, opinion pools and remote replies."""

import base64
import json
import pickle
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc
from bayes_core import experts, interview, remote
from bayes_core.elicitation.candidate_cases import compute_central_case
from bayes_core.interactive import prior_feedback
from bayes_core.scenario.edits import model_changes, prior_edits
from bayes_core.scenario.storage.serialization import serialize_scenario

CARS = bc.example("mtcars").table
UNANSWERED = bc.Scenario(
    source=bc.Source.read(CARS.to_csv(index=False).encode(), "cars.csv"),
    formula="mpg ~ wt",
    hide_responses=True,
    guesses=[bc.Guess(case={"wt": 2}), bc.Guess(case={"wt": 4}, baseline={"wt": 3})],
)


def add_judgements(scenario, mean=25, slope=-3):
    scenario = interview.with_answer(scenario, 0, least=0, most=60, best=mean, low=mean - 5, high=mean + 5)
    scenario = interview.with_answer(scenario, 1, best=slope, low=slope - 2, high=slope + 2)
    return interview.with_noise(scenario, largest=mean + 10)


ONE_EXPERT = add_judgements(UNANSWERED)
TWO_EXPERTS = add_judgements(experts.with_expert(experts.with_expert(ONE_EXPERT, "A"), "B"), 40, 2)


def get_implied_intervals(scenario):
    return np.array(list(prior_feedback.compute_guess_intervals(scenario).values()))


def test_interview_prior_matches_prior_from_answers():
    cases, baselines = {"wt": [2, 4], "mpg": [25, -3]}, [None, {"wt": 3}]
    expected = bc.prior_from_answers(UNANSWERED.data, cases, [20, -5], [30, -1], 35, baselines=baselines)
    assert_allclose([*ONE_EXPERT.prior.d, ONE_EXPERT.a, ONE_EXPERT.b], [*expected.d, expected.a, expected.b])
    assert_allclose(get_implied_intervals(ONE_EXPERT), [[25, 20, 30], [-3, -5, -1]])


def test_elicited_intervals_survive_variance_and_formula_changes():
    for revised in (
        interview.with_noise(ONE_EXPERT, largest=28),
        interview.with_noise(ONE_EXPERT, noise_worth=4),
    ):
        assert_allclose(get_implied_intervals(revised), get_implied_intervals(ONE_EXPERT))
    log_scenario = model_changes.with_formula(
        interview.with_answer(ONE_EXPERT, 0, high=31.25), "log(mpg) ~ wt"
    )[0]
    assert_allclose(get_implied_intervals(log_scenario), [[25, 20, 31.25]])
    assert_allclose(prior_feedback.build_feedback(log_scenario)[-1].figures["largest"], 35)


def test_quartile_judgements_give_50_percent_interval():
    prior = bc.prior_alone(ONE_EXPERT.data, interview.with_answer(ONE_EXPERT, 0, mass=0.5).prior)
    assert_allclose(prior.predict({"wt": [2]}, 0.5)[["lower", "upper"]], [[20, 30]])


def test_overlap_adjustment_preserves_intervals_and_explicit_d():
    duplicated = interview.with_answer(
        ONE_EXPERT.replace(guesses=[*ONE_EXPERT.guesses, UNANSWERED.guesses[0]]),
        2,
        best=25,
        low=20,
        high=30,
    )
    assert_allclose(get_implied_intervals(duplicated)[0], [25, 20, 30])
    assert (
        interview.update_overlap_adjustment(duplicated.with_guess(2, active=False)).guesses[0].d
        == ONE_EXPERT.guesses[0].d
    )
    assert interview.with_noise(prior_edits.with_d(duplicated, 0, 7), largest=50).guesses[0].d == 7


def test_parameter_edits_preserve_elicited_values():
    adjusted = prior_edits.with_effective_sample_size(
        prior_edits.with_d(prior_edits.with_value(ONE_EXPERT, 0, 40), 1, 9), 100
    ).replace(b=1)
    assert [guess.elicited_values for guess in adjusted.guesses] == [
        guess.elicited_values for guess in ONE_EXPERT.guesses
    ]
    assert str(prior_feedback.build_feedback(adjusted)[0]).startswith(
        "You said 20 to 30; the prior holds 90% from 39.9"
    )
    assert interview.restore_elicited_values(adjusted) == ONE_EXPERT


def test_asymmetric_interval_feedback_reports_elicited_and_implied_bounds():
    findings = prior_feedback.build_feedback(interview.with_answer(ONE_EXPERT, 0, low=15, high=42))
    assert str(findings[0]).startswith(
        "You said 15 to 42; the prior holds 90% from 11.5 to 38.5, since it is symmetric"
    )
    assert "log fits better" in [finding.kind for finding in findings]


def test_difference_feedback_reports_odds_with_or_without_variance_prior():
    without_variance = interview.with_answer(UNANSWERED, 1, best=-3, low=-8.5, high=2.5)
    for scenario in (without_variance, interview.with_noise(without_variance, noise_at=20, largest=23)):
        (finding,) = (
            finding for finding in prior_feedback.build_feedback(scenario) if finding.kind == "other side"
        )
        assert_allclose(finding.figures["probability"], stats.t.sf(3 / 5.5 * stats.t.ppf(0.95, 10), 10))
        assert str(finding) == "So you give 1 in 6 that mpg is higher with wt 4 instead of 3."
    assert [finding.kind for finding in without_variance.findings[:2]] == ["unfinished", "scatter needed"]


def test_revisions_are_recorded_and_unordered_values_are_rejected():
    revised = interview.with_answer(interview.with_answer(ONE_EXPERT, 0, high=33), 0, best=26)
    assert [(revision.field, revision.was, revision.now) for revision in revised.guesses[0].earlier] == [
        ("high", 30, 33),
        ("best", 25, 26),
    ]
    with pytest.raises(bc.InputError, match="high end, 70, is above the highest plausible value, 60"):
        interview.with_answer(ONE_EXPERT, 0, high=70)


def test_edit_after_unblinding_sets_saw_responses():
    unblinded = interview.with_answer(ONE_EXPERT.revealed(), 0, best=26)
    assert (ONE_EXPERT.saw_responses, unblinded.saw_responses, len(unblinded.study.revealed)) == (
        False,
        True,
        1,
    )


def test_format_1_preserves_hyperparameters_and_infers_largest_value():
    path = Path(__file__).parents[1] / "fixtures" / "version-1.json"
    saved, opened = json.loads(path.read_bytes())["scenario"], bc.load_scenario(path)
    assert ([g.d for g in opened.guesses], opened.a, opened.b) == (
        [g["d"] for g in saved["guesses"]],
        saved["a"],
        saved["b"],
    )
    assert opened.is_inferred
    assert_allclose(
        opened.largest, bc.largest_from_sigma(opened.data, opened.noise_at, (opened.b / opened.a) ** 0.5)
    )


def test_experts_share_cases_but_not_judgements():
    new_expert = experts.with_expert(experts.with_expert(ONE_EXPERT))
    assert (new_expert.guesses, new_expert.a, new_expert.largest) == (UNANSWERED.guesses, 0, None)
    assert new_expert.prior == ONE_EXPERT.prior
    extended = TWO_EXPERTS.replace(guesses=[*TWO_EXPERTS.guesses, bc.Guess(case={"wt": 5}, value=9)])
    assert [guess.value for guess in experts.start_interview(extended, 0).guesses] == [25, -3, None]


def test_pooled_and_consensus_priors_are_independent_of_active_expert():
    expected = bc.Pool({"A": ONE_EXPERT.prior, "B": add_judgements(UNANSWERED, 40, 2).prior}, [3, 1], 0.2)
    pooled = experts.with_expert_details(TWO_EXPERTS, 0, weight=3).replace(robust=0.2)
    with_consensus = add_judgements(experts.start_interview(pooled, None), 30, -1)
    for speaker in (0, 1, None):
        opened = bc.load_scenario(serialize_scenario(experts.with_selected_expert(with_consensus, speaker)))
        assert opened.prior == expected
        assert opened.replace(pooled=False, robust=0).prior == add_judgements(UNANSWERED, 30, -1).prior
    assert (
        experts.remove_expert(TWO_EXPERTS, 1).prior
        == experts.remove_expert(experts.remove_expert(TWO_EXPERTS, 1), 0).prior
        == ONE_EXPERT.prior
    )


def test_expert_with_improper_prior_is_excluded_from_pool_and_reported():
    three_experts = interview.with_answer(experts.with_expert(TWO_EXPERTS, "C"), 1, best=-1)
    assert three_experts.prior == TWO_EXPERTS.prior
    assert "The pool does without C" in str(three_experts.findings[-1])


def test_disjoint_expert_intervals_are_reported_as_disagreement():
    cases = prior_feedback.collect_contrasts(TWO_EXPERTS)
    findings = prior_feedback.find_disagreements(
        cases, prior_feedback.compute_expert_intervals(TWO_EXPERTS, cases)
    )
    assert (
        str(findings[0])
        == "A and B disagree about wt 2: their 90% ranges, 20 to 30 and 35 to 45, do not meet."
    )


def test_column_renaming_and_response_transform_apply_to_every_expert():
    renamed = model_changes.with_file(
        TWO_EXPERTS, CARS.rename(columns=str.upper).to_csv(index=False).encode(), "cars.csv"
    )[0]
    assert_allclose(
        get_implied_intervals(renamed.scenarios_by_expert["A"]), get_implied_intervals(ONE_EXPERT)
    )
    log_scenario = model_changes.with_formula(TWO_EXPERTS, "log(mpg) ~ wt")[0]
    assert_allclose(
        [
            prior_feedback.build_feedback(log_scenario.scenarios_by_expert[name])[-1].figures["largest"]
            for name in "AB"
        ],
        [35, 50],
    )


def decode_link(link):
    return zlib.decompress(base64.urlsafe_b64decode(link + "===")).decode()


def test_invitation_omits_rows_judgements_and_names_and_reply_merges():
    study = experts.with_expert(TWO_EXPERTS, "Third").with_study(
        title="Fuel", participants=[bc.Participant(name="Chair")]
    )
    link = bc.to_link(remote.invitation(study, 2))
    invitation = bc.from_link(link)
    assert (
        invitation.has_judgements,
        invitation.experts,
        invitation.study.title,
        invitation.source.digest,
    ) == (False, (), "Fuel", "")
    assert not any(secret in decode_link(link) for secret in ("Third", "Chair", "cars.csv", "1.513", "5.424"))

    reply = add_judgements(invitation, 22, -4).replace(respondent="Somebody")
    assert "Somebody" not in decode_link(bc.to_link(reply))
    merged = remote.merged(experts.with_selected_expert(study, 0), bc.from_link(bc.to_link(reply)))
    assert (merged.speaker, merged.prior.members["Third"]) == (0, add_judgements(UNANSWERED, 22, -4).prior)
    assert remote.merged(merged, reply) == merged

    updated = remote.merged(merged, add_judgements(invitation, 23, -4)).scenarios_by_expert["Third"]
    assert ("best", 22, 23) in [
        (revision.field, revision.was, revision.now) for revision in updated.guesses[0].earlier
    ]
    assert list(remote.merged(ONE_EXPERT, reply).prior.members) == ["Expert 1", "Somebody"]


@pytest.mark.parametrize(
    ("make_reply", "message"),
    [
        (lambda invitation: invitation, "no answers"),
        (lambda invitation: TWO_EXPERTS, "whole study"),
        (lambda invitation: add_judgements(invitation).replace(formula="hp ~ wt"), "about 'hp'"),
    ],
)
def test_invalid_reply_is_rejected(make_reply, message):
    with pytest.raises(bc.InputError, match=message):
        remote.merged(TWO_EXPERTS, make_reply(remote.invitation(TWO_EXPERTS, 0)))


def test_invitation_supports_dates_factors_and_transforms():
    table = CARS.assign(day=pd.date_range("2026-01-01", periods=32))
    study = bc.Scenario(
        source=bc.Source.of(table),
        formula="log(mpg) ~ day + factor(cyl) + log(wt) + log(disp - hp + 50) + am",
    )
    case = compute_central_case(study.data)
    invitation = remote.invitation(experts.with_expert(study.replace(guesses=[bc.Guess(case=case)])), 0)
    merged = remote.merged(study, interview.with_answer(bc.from_link(bc.to_link(invitation)), 0, best=20))
    assert (merged.used_indices, dict(merged.guesses[0].case)) == ((0,), case)


def test_scenario_supports_equality_and_pickling_after_fit():
    first, second = (TWO_EXPERTS.replace(hide_responses=False) for _ in range(2))
    assert first.fit().weights.equals(second.fit().weights)
    assert first == second == pickle.loads(pickle.dumps(first))
