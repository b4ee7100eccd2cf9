"""These controls edit the study's details and definitions, which its questions and record use."""

from functools import partial

import bayes_core as bc
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row

_MAX_COLUMNS = 40


def build_details_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the panel for the study's title, purpose, date and participants."""
    study = scenario.study

    def set_study_field(field: str, current: bc.Scenario, text: str | None) -> bc.Scenario:
        return current.with_study(**{field: text or ""})

    def build_participant_row(i: int) -> Row:
        def set_field(field: str, current: bc.Scenario, text: str) -> bc.Scenario:
            participants = list(current.study.participants)
            participants[i] = participants[i].replace(**{field: text})
            return current.with_study(participants=participants)

        others = study.participants[:i] + study.participants[i + 1 :]
        return Row(
            [
                toolkit.build_text_input(
                    f"person {i}", "Name", study.participants[i].name, partial(set_field, "name")
                ),
                toolkit.build_text_input(
                    f"person role {i}", "Role", study.participants[i].role, partial(set_field, "role")
                ),
                toolkit.build_remove_button(
                    f"no person {i}",
                    "Remove this person",
                    lambda current: current.with_study(participants=others),
                ),
            ]
        )

    add_button = toolkit.build_button(
        "add person",
        "Add a facilitator or an observer",
        lambda current: current.with_study(participants=[*current.study.participants, bc.Participant()]),
    )
    widgets = [
        toolkit.build_static_text(
            "intro", "All of this goes into the record. Experts are named on their own tab."
        ),
        toolkit.build_text_input("title", "Title", study.title, partial(set_study_field, "title")),
        toolkit.build_text_input(
            "purpose", "Purpose", study.purpose, partial(set_study_field, "purpose"), max_length=5000
        ),
        toolkit.build_date_input(
            "date", "Date of the elicitation", study.date, partial(set_study_field, "date")
        ),
    ]
    participant_rows = [build_participant_row(i) for i in range(len(study.participants))]
    return [
        Group([Row([widget]) for widget in widgets]),
        Group(participant_rows, "table short pairs"),
        Group([Row([add_button])]),
    ]


def build_definition_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the panel for the definition and unit of the response and of each predictor."""

    def set_field(field: str, column: str, current: bc.Scenario, text: str) -> bc.Scenario:
        entries = getattr(current.study, field) | {column: text.strip()}
        return current.with_study(**{field: {name: value for name, value in entries.items() if value}})

    study = scenario.study
    columns = [scenario.data.response.column, *scenario.data.design.predictors]
    rows = [
        Row(
            [
                toolkit.build_static_text(f"column {j}", name, is_heading=True),
                toolkit.build_text_input(
                    f"definition {j}",
                    "Means",
                    study.definitions.get(name, ""),
                    partial(set_field, "definitions", name),
                ),
                toolkit.build_text_input(
                    f"unit {j}", "Unit", scenario.units.get(name, ""), partial(set_field, "units", name)
                ),
            ]
        )
        for j, name in enumerate(columns[:_MAX_COLUMNS])
    ]
    intro = toolkit.build_static_text(
        "words", "Experts should agree on what each thing means. The questions use these words."
    )
    return [Group([Row([intro])]), Group(rows, "table tall pairs")]
