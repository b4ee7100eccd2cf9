"""Prompts for column names, levels and archived priors that do not match the data."""

import difflib

import bayes_core as bc
from bayes_core.app_api import (
    ArchivedPrior,
    column_renaming,
    format_count,
    format_list,
    format_quoted_list,
    prior_archive,
    table_matching,
)
from bayes_ui.layout import page_elements
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_MAX_PROMPTS = 4


def _sort_by_similarity(name: str, options: list[str]) -> list[str]:
    close_matches = difflib.get_close_matches(name[:100], options, n=3, cutoff=0.4)
    return list(dict.fromkeys([*close_matches, *options]))


def _build_match_select(key: str, label: str, options: list[str], change: toolkit.Change) -> Widget:
    """Return a select widget with no initial selection."""
    return toolkit.build_action_select(key, label, "Choose…", {option: option for option in options}, change)


def render_column_match_prompt() -> None:
    """Ask which data column corresponds to the formula's first unmatched name."""
    scenario, overview = get_session().scenario, get_session().overview
    formula = scenario.parsed_formula
    name = scenario.unmatched[0]
    matched_columns = {formula.response.column, *formula.predictors} - set(scenario.unmatched)
    unresolved_columns = {issue.column for issue in overview.issues if issue.is_unresolved}
    is_response = name == formula.response.column
    columns = [
        column
        for column, kind in overview.column_types.items()
        if column not in matched_columns
        and (not is_response or kind == "number" or column in unresolved_columns)
    ]
    if name == table_matching.UNNAMED_RESPONSE and not scenario.has_user_content:
        prompt = "Which column is the response? Its values stay hidden."
        label = "The response is"
    else:
        role = "the response" if is_response else "the predictor"
        quoted_name = format_quoted_list([name])
        prompt = f"{scenario.source.name} has no column {quoted_name}. Which one is {role} that you meant?"
        label = f"{quoted_name} is"
        columns = _sort_by_similarity(name, columns)
    widgets = [
        _build_match_select(
            "match",
            label,
            columns,
            lambda current, column: table_matching.with_column_match(current, name, column),
        )
    ]
    if not is_response or scenario.hide_responses:
        absent_label = "It is not in this file" + ("" if is_response else ": leave it out")
        widgets.append(
            toolkit.build_button(
                "no match",
                absent_label,
                lambda current: table_matching.with_column_match(current, name, None),
            )
        )
    if scenario.has_user_content:
        widgets.append(
            toolkit.build_button(
                "afresh", "Set the prior aside, and start afresh", table_matching.with_new_model
            )
        )
    page_elements.render_notice(prompt, "warning")
    toolkit.render_panel("names", Group([Row(widgets)], "strip answers"))


def render_level_match_prompt() -> None:
    """Ask which level of the data corresponds to each unknown level in the guesses."""
    scenario = get_session().scenario
    try:
        unknown_levels = column_renaming.find_unknown_levels(scenario)
    except bc.InputError:
        return

    def build_row(i: int, column: str, level: str, guess_indices: list[int]) -> Row:
        def deactivate_guesses(current: bc.Scenario) -> bc.Scenario:
            for index in guess_indices:
                current = current.with_guess(index, active=False)
            return current

        noun = "guesses" if len(guess_indices) > 1 else "guess"
        guesses_text = f"{noun} {format_list(index + 1 for index in guess_indices)}"
        level_select = _build_match_select(
            f"level {i}",
            f"{column} {format_quoted_list([level])}, in {guesses_text}, is",
            _sort_by_similarity(level, list(scenario.data.design.levels[column])),
            lambda current, selected: column_renaming.recode_levels(current, {column: {level: selected}}),
        )
        return Row(
            [
                level_select,
                toolkit.build_button(
                    f"no level {i}", f"None of them: switch off {guesses_text}", deactivate_guesses
                ),
            ]
        )

    if unknown_levels:
        page_elements.render_notice(
            "Some guesses are about categories that the data do not have. Which are meant?", "warning"
        )
        rows = [
            build_row(i, column, level, guess_indices)
            for i, ((column, level), guess_indices) in enumerate(list(unknown_levels.items())[:_MAX_PROMPTS])
        ]
        toolkit.render_panel("levels", Group(rows, "strip answers"))


def _describe_archived_prior(entry: ArchivedPrior) -> str:
    count_phrases = []
    if entry.experts:
        count_phrases.append(format_count(len(entry.experts), "expert"))
    elif entry.guesses:
        count_phrases.append(format_count(len(entry.guesses), "guess", "guesses"))
    elif entry.questions:
        count_phrases.append(format_count(len(entry.questions), "question"))
    if entry.lessons:
        count_phrases.append(format_count(len(entry.lessons), "lesson"))
    description = format_list(count_phrases)
    return description or ("The noise" if entry.a else "The study's description")


def render_archived_priors() -> None:
    """Render the archived priors, with buttons to use or discard each.

    An entry that only adjusts another example's numbers is not listed until that example is selected.
    """
    scenario = get_session().scenario
    response = prior_archive.get_response_column(scenario)

    def build_row(i: int, entry: ArchivedPrior) -> Row:
        description = _describe_archived_prior(entry)
        label = f"Set aside: {description} about {prior_archive.get_response_column(entry)} ({entry.title})"
        use_button = toolkit.build_button(
            f"use aside {i}",
            f"Use for {response}",
            lambda current: table_matching.with_archived_prior(current, entry),
        )
        discard_button = toolkit.build_button(
            f"discard {i}", "Discard", lambda current: prior_archive.discard_entry(current, entry)
        )
        return Row([toolkit.build_tag(f"aside {i}", label), use_button, discard_button])

    visible_entries = [
        entry
        for entry in reversed(scenario.set_aside)
        if entry.example == scenario.source.example or prior_archive.has_user_input(entry, entry.example)
    ]
    if visible_entries:
        toolkit.render_panel(
            "aside", Group([build_row(i, entry) for i, entry in enumerate(visible_entries)], "strip chips")
        )
