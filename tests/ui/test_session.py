"""Tests that a session preserves user input across resets and source changes, and hides responses."""

import io

import pandas as pd
import pytest

import bayes_core as bc
from bayes_core import interview
from bayes_core.scenario.edits import model_changes, prior_archive, row_edits, table_matching
from bayes_core.scenario.storage.serialization import serialize_outline, serialize_scenario
from bayes_ui.lessons import lesson_catalogue
from bayes_ui.session import course_directory
from bayes_ui.session.session_state import Session
from bayes_ui.widgets.edit_queue import EditDispatcher, EditHandler
from tests.scenario.test_interview import ONE_EXPERT, UNANSWERED
from tests.scenario.test_secondary_tables import DATA, OPTIONS, STUDY, TEST, to_csv

FILTERS = [bc.Filter(column="age", low=35)]


def test_reset_clears_only_prior():
    study = STUDY.with_pin().with_question(bc.Question(coefficient="age")).with_picture(along="site")
    study = study.replace(
        left_out=[3],
        filters=FILTERS,
        level=0.9,
        test_rows=bc.Source.of(TEST),
        uploaded_cases=bc.Source.of(TEST),
    )
    session = Session(
        study.replace(guesses=[bc.Guess(case={"age": 50}, value=30)], a=1, b=9, informative=True)
    )
    session.reset()
    assert session.scenario == study


def build_workbook():
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for name, table in {"data": DATA, "same columns": TEST, "other": bc.example("oxygen").table}.items():
            table.to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


@pytest.mark.parametrize("has_prior", [False, True])
@pytest.mark.parametrize("intermediate_source", ["other", "same columns", "file", "example"])
def test_returning_to_sheet_or_file_restores_model_rows_and_options(intermediate_source, has_prior):
    workbook = build_workbook()
    study = bc.Scenario(
        source=bc.Source.read(workbook, "study.xlsx", OPTIONS),
        formula="log(pain) ~ age",
        filters=FILTERS,
        left_out=[3],
        guesses=[bc.Guess(case={"age": 50}, value=30)] if has_prior else [],
        informative=has_prior,
    ).with_pin()
    session = Session(study)
    if intermediate_source in ("file", "example"):
        other_file_result = model_changes.with_file(study, to_csv(bc.example("oxygen").table), "oxygen.csv")
        session.commit(
            other_file_result
            if intermediate_source == "file"
            else prior_archive.with_example(study, "oxygen")
        )
        session.commit(
            model_changes.with_file(
                bc.load_scenario(serialize_scenario(session.scenario)), workbook, "study.xlsx"
            )
        )
    else:
        session.commit(model_changes.with_options(study, bc.ReadingOptions(sheet=intermediate_source)))
        session.commit(row_edits.with_weights_and_filters(session.scenario, None, []))
        session.commit(model_changes.with_options(session.scenario, bc.ReadingOptions(sheet="data")))
    assert session.scenario == study
    assert (
        "study.xlsx"
        not in serialize_outline(
            bc.from_link(bc.to_link(prior_archive.with_example(session.scenario, "trees")))
        ).decode()
    )


def test_reopened_file_does_not_override_planned_or_blinded_model():
    planned = model_changes.with_ranges(STUDY, "pain", [bc.Range(name="age", low=30, high=70)])[0]
    loaded = model_changes.with_file(planned, to_csv(DATA), "data.csv")[0]
    assert (loaded.formula, loaded.source) == ("pain ~ age", STUDY.source)
    blinded = prior_archive.with_example(STUDY, "oxygen").replace(hide_responses=True)
    assert model_changes.with_file(blinded, to_csv(DATA), "data.csv")[0].unmatched == (
        table_matching.UNNAMED_RESPONSE,
    )


def test_previously_hidden_response_is_rejected_as_predictor():
    session = Session(STUDY)
    session.commit(STUDY.replace(hide_responses=True, uploaded_cases=bc.Source.of(TEST)))
    with pytest.raises(bc.InputError, match="hidden 'pain'"):
        session.commit(model_changes.with_formula(session.scenario, "age ~ pain"))
    session.commit(model_changes.with_formula(session.scenario, "age ~ site"))
    assert "pain" not in session.scenario.cases
    assert str(TEST["pain"][0]) not in serialize_scenario(session.scenario, include_responses=False).decode()
    for each_session in (session, Session(bc.load_scenario(serialize_scenario(session.scenario)))):
        for formula in ("age ~ site + log(pain)", "age ~ ."):
            with pytest.raises(bc.InputError, match="hidden 'pain'"):
                each_session.commit(model_changes.with_formula(each_session.scenario, formula))
    session.undo()
    assert (session.scenario.formula, session.notices) == (STUDY.formula, [])
    session.redo()
    session.reveal_responses()
    session.commit(model_changes.with_formula(session.scenario, "age ~ pain"))
    assert (session.scenario.formula, session.scenario.hidden_columns) == ("age ~ pain", ())


def test_initial_formula_excludes_previously_hidden_response():
    session = Session(STUDY.replace(hide_responses=True))
    session.commit(table_matching.with_new_model(session.scenario))
    session.commit(table_matching.with_column_match(session.scenario, table_matching.UNNAMED_RESPONSE, "age"))
    assert "pain" not in session.scenario.parsed_formula.predictors


def test_header_change_is_rejected_while_responses_are_hidden():
    with pytest.raises(bc.InputError, match="could show a hidden response"):
        model_changes.with_options(STUDY.replace(hide_responses=True), OPTIONS.replace(header=[7]))


def test_saving_blinded_scenario_requires_responses_argument(tmp_path):
    blinded, path = STUDY.replace(hide_responses=True), tmp_path / "study.json"
    with pytest.raises(bc.InputError, match="responses=True"):
        bc.save_scenario(blinded, path)
    assert not path.exists()
    bc.save_scenario(blinded, path, responses=False)
    for without_responses in (bc.load_scenario(path), bc.scenario_of(blinded.data)):
        bc.save_scenario(without_responses, path)
        assert bc.load_scenario(path).table["pain"].count() == 0


def test_course_serves_blinded_scenario_with_lessons_and_no_responses(tmp_path, monkeypatch):
    study = ONE_EXPERT.replace(lessons=[bc.Lesson(title="Blind")], test_rows=bc.Source.of(ONE_EXPERT.table))
    bc.save_scenario(study, tmp_path / "week1.json", responses=True)
    monkeypatch.setenv(course_directory.COURSE_DIRECTORY_ENV, str(tmp_path))
    session = Session(course_directory.load_by_name("week1"))
    assert (session.scenario.table["mpg"].count(), session.scenario.test_rows) == (0, None)
    assert not any(entry.changes for entry in session.scenario.log.entries)
    entry = lesson_catalogue.collect_custom_lessons(STUDY)["week1"]
    assert entry.get_shared_frames(entry.lesson.steps[0]).figures
    session.reveal_responses()
    assert (session.scenario.is_awaiting_file, session.scenario.log.reveals) == (True, [])
    session.commit(model_changes.with_file(session.scenario, ONE_EXPERT.source.rows.file, "cars.csv"))
    assert session.scenario.fit().coefficients().equals(study.revealed().fit().coefficients())


def make_edit_sender(session):
    """Return a function that sends a browser edit of the first guess and returns the rejected values."""
    dispatcher = EditDispatcher()
    dispatcher.handlers["panel"] = {
        field: EditHandler(
            lambda scenario, value, field=field: interview.with_answer(scenario, 0, **{field: value}),
            "number",
        )
        for field in ("low", "best", "high")
    } | {"add": EditHandler(lambda scenario, _: scenario.with_new_guesses([bc.Guess()]), "button", "tools")}

    def send_edit(name, value):
        dispatcher.handle_message(
            session,
            {"panel": "panel", "id": name, "value": value, "number": dispatcher.last_acknowledged + 1},
        )
        return {
            name: rejection.value
            for name, rejection in dispatcher.get_rejections("panel", session.scenario).items()
        }

    return send_edit


def test_rejected_values_stay_pending_until_another_edit_makes_them_valid():
    session = Session(ONE_EXPERT)
    send_edit = make_edit_sender(session)
    send_edit("low", 35)
    assert send_edit("best", 40) == {"low": 35, "best": 40}
    assert send_edit("high", 45) == {}
    assert session.scenario.guesses[0].elicited_values == {
        "least": 0,
        "low": 35,
        "best": 40,
        "high": 45,
        "most": 60,
    }
    send_edit("best", 50)
    assert send_edit("add", True) == {}
    assert "Your entry '50' was not stored." in session.notices[0][1]


def test_clearing_judgement_removes_its_effect_on_prior():
    without_variance = interview.with_answer(UNANSWERED, 0, least=0, most=60, best=25, low=20, high=30)
    without_variance = interview.with_answer(without_variance, 1, best=-3, low=-5, high=-1)
    assert interview.with_noise(ONE_EXPERT, largest=None).prior == without_variance.prior
    assert interview.with_answer(ONE_EXPERT, 0, low=None).guesses[0].d == 1
    assert (
        interview.with_noise(interview.with_noise(ONE_EXPERT, noise_at=30), noise_at=None).prior
        == ONE_EXPERT.prior
    )
