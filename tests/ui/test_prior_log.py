"""Tests that the prior log and the elicitation record report blinding accurately after any edit."""

import base64
import os
import random
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import bayes_core as bc
from bayes_core import experts, interview, limits, remote
from bayes_core.scenario import study_planning
from bayes_core.scenario.edits import model_changes, prior_archive, prior_edits, table_matching
from bayes_core.scenario.prior_log.log_schema import PriorLog
from bayes_core.scenario.storage.serialization import serialize_outline, serialize_scenario
from bayes_ui.export import elicitation_record, export_bundle
from bayes_ui.session.browser_tab import BrowserTab
from bayes_ui.session.session_state import Session
from bayes_ui.views import log_views
from tests.scenario.test_released_formats import BROWSER_STORAGE, DIRECTORIES, EXPECTED

BLIND_CLAIM = "No outcome data were in view"
ARM = bc.Range(name="arm", levels=["usual", "new"])
TABLE = pd.DataFrame({"Arm": np.resize(["New", "Usual", "Usual"], 30), "Pain": np.arange(30.0) % 7 + 48})
CSV_CONTENT = TABLE.to_csv(index=False).encode()
QUESTION = bc.Question(case={"arm": "new"}, baseline={"arm": "usual"}, below=True)


def enter_judgements(session):
    session.try_commit(
        lambda scenario: interview.with_answer(scenario, 0, least=30, most=80, best=55, low=47, high=63)
    )
    session.try_commit(lambda scenario: interview.with_answer(scenario, 1, best=-10, low=-20, high=0))
    session.try_commit(lambda scenario: interview.with_noise(scenario, largest=85))
    assert session.notices == []


def start_study(session=None):
    """Return a session that starts on an unblinded example, then elicits a prior from ranges only."""
    session = session or Session(bc.example("births"))
    session.commit(model_changes.with_ranges(session.scenario, "pain", [ARM]))
    guesses = [bc.Guess(case={"arm": "usual"}), bc.Guess(case=QUESTION.case, baseline=QUESTION.baseline)]
    session.commit(session.scenario.with_new_guesses(guesses).with_question(QUESTION))
    enter_judgements(session)
    return session


def upload_file(session, name="trial.csv"):
    session.commit(model_changes.with_file(session.scenario, CSV_CONTENT, name))
    return session


def reload_session(session):
    old_tab, new_tab = BrowserTab("", session), BrowserTab("", Session(bc.example("births")))
    persisted = old_tab.build_persistence_payload()
    new_tab.received_blobs = {label: b"".join(old_tab.encrypt_blob(label)[1]) for label in persisted["parts"]}
    new_tab.received_state = "ticket", persisted["state"].encode()
    new_tab.apply_received_state()
    return new_tab.session


def get_record_text(scenario):
    return BeautifulSoup(export_bundle.build_record_html(scenario), "html.parser").text


def get_log_text(scenario):
    return " ".join(log_views.build_table(scenario)["change"])


def test_upload_with_renamed_columns_preserves_blinding_claim():
    session = upload_file(start_study())
    session.undo()
    session.redo()
    assert (session.scenario.formula.split()[0], session.scenario.guesses[0].case) == (
        "Pain",
        {"Arm": "Usual"},
    )
    for scenario in (
        session.scenario,
        reload_session(session).scenario,
        bc.load_scenario(serialize_scenario(session.scenario)),
    ):
        assert BLIND_CLAIM in elicitation_record.build_methods_paragraph(scenario)
        assert "The responses of 'trial.csv' came into view." in get_log_text(scenario)


CHANGES = {
    "add": lambda session: session.commit(
        session.scenario.with_new_guesses([bc.Guess(case={"Arm": "New"}, value=40)])
    ),
    "move": lambda session: session.commit(prior_edits.with_value(session.scenario, 0, 50)),
    "weight": lambda session: session.commit(prior_edits.with_d(session.scenario, 0, 9)),
    "case": lambda session: session.commit(session.scenario.with_guess(0, case={"Arm": "New"})),
    "switch off": lambda session: session.commit(session.scenario.with_guess(1, active=False)),
    "remove": lambda session: session.commit(session.scenario.replace(guesses=session.scenario.guesses[1:])),
    "noise": lambda session: session.commit(session.scenario.replace(a=7)),
    "robust": lambda session: session.commit(session.scenario.replace(robust=0.2)),
    "weak prior": lambda session: session.commit(session.scenario.replace(informative=False, weak=True)),
    "formula": lambda session: session.commit(model_changes.with_formula(session.scenario, "Pain ~ 1")),
    "start afresh": lambda session: session.commit(interview.clear_judgements(session.scenario)),
    "reset": lambda session: session.reset(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_change_after_unblinding_removes_blinding_claim_even_if_undone(change):
    session = upload_file(start_study())
    CHANGES[change](session)
    session = reload_session(session)
    assert BLIND_CLAIM not in elicitation_record.build_methods_paragraph(session.scenario)
    assert "best guess 55" in get_log_text(session.scenario)
    entry_count = len(session.scenario.log.entries)
    session.undo()
    assert {entry.kind for entry in session.scenario.log.entries[entry_count:]} == {"undo"}
    copies = (
        bc.from_link(bc.to_link(session.scenario)),
        bc.load_scenario(serialize_scenario(session.scenario, False)),
    )
    assert all(
        BLIND_CLAIM not in elicitation_record.build_methods_paragraph(upload_file(Session(copy)).scenario)
        for copy in copies
    )
    assert BLIND_CLAIM not in elicitation_record.build_methods_paragraph(session.scenario)


def test_only_consecutive_edits_of_same_control_are_merged():
    session = start_study()

    def set_guess_values(*values, index=0):
        for value in values:
            session.commit(prior_edits.with_value(session.scenario, index, value))

    entry_count = len(session.scenario.log.entries)
    set_guess_values(56, 57, 58)
    set_guess_values(-9, index=1)
    set_guess_values(59)
    upload_file(session)
    set_guess_values(60, 61)
    moves = [
        (change.before, change.after, entry.responses_seen)
        for entry in session.scenario.log.entries[entry_count:]
        for change in entry.changes
    ]
    assert moves == [(55, 58, False), (-10, -9, False), (58, 59, False), (59, 61, True)]


def test_links_invitations_and_redacted_files_omit_log_entries():
    session = start_study()
    session.commit(experts.with_expert(session.scenario, "Surgeon"))
    session.commit(prior_edits.with_d(prior_edits.with_d(upload_file(session).scenario, 0, 0.4321), 1, 2))
    session.commit(prior_edits.with_d(session.scenario, 0, 2))
    study = session.scenario
    assert "0.4321" in serialize_scenario(study).decode()
    links = bc.to_link(study), bc.to_link(remote.invitation(study, 0))
    texts = [zlib.decompress(base64.urlsafe_b64decode(link + "==")).decode() for link in links]
    texts += [
        serialize_scenario(study, include_responses=False).decode(),
        serialize_outline(study).decode(),
    ]
    assert [word for text in texts for word in ("0.4321", "entries", "snapshot") if word in text] == []
    assert log_views.get_responses_seen_by_person(bc.from_link(links[0])) == {"Surgeon": True}


@pytest.mark.parametrize(
    "reopen", [lambda scenario: scenario, lambda scenario: bc.from_link(bc.to_link(scenario))]
)
def test_unlogged_prior_change_makes_blinding_status_unknown(reopen):
    study = reopen(start_study().scenario)
    assert BLIND_CLAIM in elicitation_record.build_methods_paragraph(study)
    changed = study.with_guess(0, d=3)
    edited_json = serialize_scenario(study).replace(b'"value": 55.0', b'"value": 50.0', 1)
    for scenario in (
        changed,
        interview.with_answer(changed, 1, best=-9),
        bc.from_link(bc.to_link(changed)),
        bc.load_scenario(edited_json),
        Session(bc.load_scenario(edited_json)).scenario,
        study.replace(log=PriorLog()),
    ):
        assert BLIND_CLAIM not in elicitation_record.build_methods_paragraph(scenario)
        assert "It is not known whether" in elicitation_record.build_methods_paragraph(scenario)
    assert BLIND_CLAIM in elicitation_record.build_methods_paragraph(bc.log_changes(changed))


@pytest.mark.parametrize("should_switch_data", [False, True])
def test_responses_displayed_before_hiding_count_as_seen(should_switch_data):
    session = upload_file(Session(bc.example("births")))
    session.commit(session.scenario.replace(hide_responses=True))
    if should_switch_data:
        session.commit(prior_archive.with_example(session.scenario, "oxygen"))
        session = upload_file(reload_session(session), "renamed.csv")
        session.commit(
            table_matching.with_column_match(session.scenario, table_matching.UNNAMED_RESPONSE, "Pain")
        )
    session.commit(session.scenario.with_new_guesses([bc.Guess(case={"Arm": "New"}, value=50)]))
    assert log_views.get_responses_seen_by_person(session.scenario) == {experts.GROUP_NAME: True}
    assert log_views.get_responses_seen_by_person(start_study(session).scenario) == {experts.GROUP_NAME: True}


def test_responses_hidden_before_upload_count_as_unseen():
    session = start_study()
    session.commit(session.scenario.replace(hide_responses=True))
    session.reveal_responses()
    assert (session.scenario.log.reveals, session.scenario.study.revealed) == ([], ())
    session.commit(session.scenario.replace(hide_responses=True))
    enter_judgements(upload_file(session))
    session.commit(prior_edits.with_value(session.scenario, 0, 50))
    session.reveal_responses()
    assert (
        BLIND_CLAIM in elicitation_record.build_methods_paragraph(session.scenario),
        len(session.scenario.log.reveals),
    ) == (True, 1)


def test_methods_paragraph_reflects_named_late_and_removed_experts():
    session = upload_file(start_study())
    session.commit(experts.with_expert(session.scenario, "Surgeon"))
    assert (
        log_views.get_responses_seen_by_person(session.scenario),
        BLIND_CLAIM in elicitation_record.build_methods_paragraph(session.scenario),
    ) == (
        {"Surgeon": False},
        True,
    )
    session.commit(experts.with_expert(session.scenario, "Remote"))
    remote_session = Session(bc.from_link(bc.to_link(remote.invitation(session.scenario, 1))))
    enter_judgements(remote_session)
    merged = remote.merged(session.scenario, bc.from_link(bc.to_link(remote_session.scenario)))
    session.logs.store_log(merged.log)
    session.commit(merged)
    assert log_views.get_responses_seen_by_person(session.scenario) == {"Surgeon": False, "Remote": False}
    assert (
        "Remote answered after the study had shown its outcome data"
        in elicitation_record.build_methods_paragraph(session.scenario)
    )
    session.commit(experts.remove_expert(session.scenario, 1))
    session.commit(prior_edits.with_effective_sample_size(session.scenario.with_guess(1, active=False), 5))
    for fragment in (
        "We asked 2 experts",
        "a central 90% range",
        "differences between cases",
        "The answers of 1 expert were later removed. 1 guess is left out",
    ):
        assert fragment in elicitation_record.build_methods_paragraph(session.scenario)
    session.reset()
    assert "The analysis uses the noninformative prior" in elicitation_record.build_methods_paragraph(
        session.scenario
    )


def test_archived_prior_keeps_separate_log():
    session = upload_file(start_study())
    study = session.scenario
    session.commit(prior_edits.with_value(prior_archive.with_example(study, "mtcars"), 0, 31.5))
    assert "best guess 55" not in get_log_text(session.scenario)
    session = upload_file(reload_session(session))
    assert (
        session.scenario.log.entries,
        BLIND_CLAIM in elicitation_record.build_methods_paragraph(session.scenario),
    ) == (study.log.entries, True)


def test_truncated_log_retains_entries_needed_for_blinding_claim(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOGGED_CHANGES", 12)
    session = upload_file(start_study())
    for value in range(30):
        session.commit(prior_edits.with_d(session.scenario, value % 2, value + 1))
    log = session.scenario.log
    assert (len(log.reveals), {entry.responses_seen for entry in log.entries}) == (1, {False, True})
    assert log.omitted_count > 20
    assert "has passed its limit" in get_record_text(session.scenario)


def test_format_2_preserves_recorded_history_without_inferring_blinding():
    planned, revealed = (
        bc.load_scenario(DIRECTORIES[2] / f"{name}.json") for name in ("planned", "revealed")
    )
    assert log_views.get_responses_seen_by_person(planned) == {"Surgeon": False}
    for scenario in (revealed, bc.from_link(EXPECTED[2]["revealed"]["link"])):
        surgeon = (
            scenario.scenarios_by_expert["Surgeon"] if not scenario.source.is_pending else scenario.experts[0]
        )
        assert (surgeon.saw_responses, len(scenario.study.revealed)) == (False, 1)
        assert [(revision.was, revision.now) for revision in surgeon.guesses[0].earlier] == [(54, 55)]
        assert log_views.get_responses_seen_by_person(scenario) == {"Surgeon": None, "Physiotherapist": None}


def test_format_2_history_with_visible_responses_has_unknown_blinding():
    blinded, session = bc.load_scenario(DIRECTORIES[2] / "hidden.json"), Session(bc.example("births"))
    for history, expected in (([blinded], False), ([blinded.replace(hide_responses=False), blinded], None)):
        session.restore_history(history, len(history) - 1, session.table_store, None)
        assert set(log_views.get_responses_seen_by_person(session.scenario).values()) == {expected}


def test_format_2_persisted_session_gets_log_that_records_undo():
    tab = BrowserTab("", Session(bc.example("births")))
    tab.received_blobs = {
        label: base64.b64decode(part) for label, part in BROWSER_STORAGE[2]["parts"].items()
    }
    tab.received_state = "ticket", BROWSER_STORAGE[2]["kept"][0]["state"].encode()
    tab.apply_received_state()
    tab.session.undo()
    assert "Undo: Guess 1: value 50 → 58" in get_log_text(tab.session.scenario)


@pytest.mark.parametrize("seed", range(10 * int(os.environ.get("FUZZ_ROUNDS", 1))))
def test_blinding_claim_matches_oracle_on_random_actions(seed):
    rng, session = random.Random(seed), start_study()
    session.commit(session.scenario.replace(hide_responses=True))
    session = upload_file(session)
    session.undo_stack = []
    was_shown = was_changed_after = False
    for step in range(25):
        before = session.scenario
        action = rng.choice(
            ["move", "move", "undo", "redo", "hide", "reload", "level", "reset", "reveal_responses"]
        )
        if action == "move" and before.guesses:
            session.commit(prior_edits.with_value(before, 0, step))
        elif action == "reload":
            session = reload_session(session) if len(session.history) > 1 else session
        elif action in ("hide", "level"):
            session.commit(before.replace(**{"hide_responses": True} if action == "hide" else {"level": 0.9}))
        elif action != "move" and (action in ("undo", "redo") or step > 12):
            getattr(session, action)()
        was_changed_after |= was_shown and session.scenario.guesses != before.guesses
        was_shown |= not session.scenario.hide_responses
        assert (
            BLIND_CLAIM in elicitation_record.build_methods_paragraph(session.scenario)
        ) != was_changed_after


def test_planned_sample_size_is_preserved_and_reported_by_arm():
    session = start_study()
    session.commit(session.scenario.replace(planning=bc.Planning(target=0.7, by="arm", shares={"new": 2})))
    planned = session.scenario
    allocation = {"arm": {"usual": 1, "new": 2}}
    min_size = bc.sample_size(
        planned.data, planned.prior, QUESTION, target=0.7, allocation=allocation
    ).smallest
    block_count = -(-min_size // 3)
    assert min_size % 3
    expected = (
        f"{3 * block_count} rows ({block_count} usual and {2 * block_count} new) give an assurance of 70%"
    )
    session.commit(prior_edits.with_value(upload_file(session).scenario, 1, -20))
    replaced = planned.replace(
        source=bc.Source.of(TABLE.rename(columns=str.lower).replace({"New": "new", "Usual": "usual"}))
    )
    for scenario in (
        planned,
        session.scenario,
        bc.load_scenario(serialize_scenario(session.scenario)),
        replaced.revealed(),
    ):
        assert expected in get_record_text(scenario)
    assert bc.from_link(bc.to_link(session.scenario)).planning.planned.smallest == min_size


@pytest.mark.parametrize(
    ("row_count", "ratios", "expected"),
    [
        (263, [1, 1], [132, 132]),
        (262, [2, 1], [176, 88]),
        (10, [1.5, 1, 0], [6, 4, 0]),
        (50, [33, 67], [17, 34]),
    ],
)
def test_allocate_rows_rounds_up_to_allocation_ratios(row_count, ratios, expected):
    assert (
        list(study_planning.allocate_rows(row_count, dict(zip("abc", ratios, strict=False))).values())
        == expected
    )


def test_zero_interval_bound_is_formatted_without_exponent():
    session = start_study()
    for low in (-20.1, -0.7, -3.3):
        session.commit(interview.with_answer(session.scenario, 1, low=low, best=low / 2))
        assert re.findall(r"\de[-−]\d+", get_record_text(session.scenario).split("digest")[0]) == []
