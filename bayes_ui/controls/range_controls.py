"""These controls describe the predictors by their ranges and categories, before there are any data."""

import bayes_core as bc
from bayes_core.app_api import model_changes, prior_archive
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.view_state import DraftRange, RangesDraft
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row

_INTRO_TEXT = "Describe what you will measure, and elicit the prior now. It carries over when the data come."


def _get_draft(scenario: bc.Scenario) -> RangesDraft:
    """Return the session's draft, which is reset whenever the scenario's response or ranges change."""
    view = get_session().view
    ranges = scenario.source.ranges
    response = prior_archive.get_response_column(scenario) if ranges else ""
    origin_key = repr((response, ranges))
    if view.draft is None or view.draft.begun_from != origin_key:
        rows = [
            DraftRange(
                name=predictor_range.name,
                low=predictor_range.low,
                high=predictor_range.high,
                levels=", ".join(predictor_range.levels) or None,
                was=predictor_range.name,
            )
            for predictor_range in ranges
        ]
        view.draft = RangesDraft(response=response, rows=rows or [DraftRange()], begun_from=origin_key)
    return view.draft


def _apply_draft(scenario: bc.Scenario, draft: RangesDraft) -> model_changes.ScenarioUpdate:
    response = draft.response.strip()
    ranges = []
    for row_number, row in enumerate(draft.rows, 1):
        levels = tuple(
            dict.fromkeys(filter(None, (level.strip() for level in (row.levels or "").split(","))))
        )
        try:
            ranges.append(bc.Range(name=row.name.strip(), low=row.low, high=row.high, levels=levels))
        except bc.InputError:
            requirement = "a low below its high" if row.levels is None else "at least two categories"
            raise bc.InputError(f"Predictor {row_number} needs a name, and {requirement}.") from None
    names = [predictor_range.name for predictor_range in ranges]
    if not response or not ranges or len({response, *names}) <= len(names):
        raise bc.InputError("Name the response and at least one predictor, each differently.")
    old_names = [
        prior_archive.get_response_column(scenario) if scenario.source.ranges else "",
        *(row.was for row in draft.rows),
    ]
    renames = {
        old_name: name
        for old_name, name in zip(old_names, [response, *names], strict=True)
        if old_name not in ("", name)
    }
    return model_changes.with_ranges(scenario, response, ranges, renames)


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the panel that edits the draft of the ranges and applies it."""
    draft = _get_draft(scenario)
    rows = draft.rows

    def build_row(i: int) -> Row:
        def make_setter(name: str) -> toolkit.Change:
            return lambda _, value: setattr(rows[i], name, value)

        def remove_row(_: bc.Scenario) -> None:
            del rows[i]

        widgets = [toolkit.build_text_input(f"name {i}", "Predictor", rows[i].name, make_setter("name"))]
        if (levels := rows[i].levels) is None:
            widgets += [
                toolkit.build_number_input(f"{end} {i}", label, getattr(rows[i], end), make_setter(end))
                for end, label in (("low", "from"), ("high", "to"))
            ]
        else:
            widgets.append(
                toolkit.build_text_input(
                    f"levels {i}", "Categories, with commas", levels, make_setter("levels")
                )
            )
        return Row(
            [*widgets, toolkit.build_remove_button(f"remove {i}", "Remove this predictor", remove_row)]
        )

    response_input = toolkit.build_text_input(
        "planned response", "Response", draft.response, lambda _, name: setattr(draft, "response", name)
    )
    buttons = [
        toolkit.build_button("add number", "Add a number", lambda _: rows.append(DraftRange())),
        toolkit.build_button("add category", "Add a category", lambda _: rows.append(DraftRange(levels=""))),
        toolkit.build_button("use ranges", "Use these ranges", lambda current: _apply_draft(current, draft)),
    ]
    return [
        Group([Row([toolkit.build_static_text("about", _INTRO_TEXT), response_input])]),
        Group([build_row(i) for i in range(len(rows))], "table short"),
        Group([Row(buttons)]),
    ]
