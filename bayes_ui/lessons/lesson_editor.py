"""The lesson editor has the controls with which a lecturer writes a lesson."""

from collections.abc import Callable
from typing import Any

import bayes_core as bc
from bayes_ui.lessons import lesson_catalogue, step_controls
from bayes_ui.lessons.step_views import VIEWS
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_MAX_TEXT_LENGTH = 5000


def build_default_step(scenario: bc.Scenario, view: str = "fit") -> bc.Step:
    """Return a step that shows `view`, with the control that is most likely to affect it."""
    available_controls = step_controls.get_available_controls(scenario)
    preferred = ["g", "worth"] if view in ("models", "inclusion") else ["worth"]
    can_draw_view = bool(scenario.data.design.predictors) or not VIEWS[view].draws_rows
    control = next((name for name in preferred if name in available_controls), "level")
    return bc.Step(view=view if can_draw_view else "densities", control=control)


def add_lesson(scenario: bc.Scenario) -> bc.Scenario:
    """Return `scenario` with a new one-step lesson, and open that lesson in the editor."""
    updated = scenario.replace(lessons=[*scenario.lessons, bc.Lesson(steps=(build_default_step(scenario),))])
    open_user_lesson(len(scenario.lessons))
    return updated


def open_user_lesson(index: int) -> None:
    """Open the user's lesson at `index` in the editor."""
    get_session().view.select_lesson(lesson_catalogue.format_user_lesson_name(index))
    get_session().view.selections["editing"] = "yes"


class LessonEditor:
    """The editor builds the controls for step `step_index` of the scenario's lesson `lesson_index`."""

    def __init__(self, scenario: bc.Scenario, lesson_index: int, step_index: int) -> None:
        self.scenario = scenario
        self.lesson_index = lesson_index
        self.step_index = step_index
        self.lesson = scenario.lessons[lesson_index]
        self.step = self.lesson.steps[step_index]

    def _with_lesson(self, scenario: bc.Scenario, **changes: Any) -> bc.Scenario:
        lessons = list(scenario.lessons)
        lessons[self.lesson_index] = lessons[self.lesson_index].replace(**changes)
        return scenario.replace(lessons=lessons)

    def _with_step(self, scenario: bc.Scenario, **changes: Any) -> bc.Scenario:
        steps = list(scenario.lessons[self.lesson_index].steps)
        steps[self.step_index] = steps[self.step_index].replace(**changes)
        return self._with_lesson(scenario, steps=steps)

    def _make_field_setter(self, field: str) -> toolkit.Change:
        return lambda scenario, value: self._with_step(scenario, **{field: value})

    def _with_control(self, scenario: bc.Scenario, name: str, **changes: Any) -> bc.Scenario:
        """Set the step's control to `name`, and clear the previous control's range and start value."""
        fixed_values = {
            fixed_name: value for fixed_name, value in self.step.given.items() if fixed_name != name
        }
        return self._with_step(
            scenario, control=name, start=None, low=None, high=None, given=fixed_values, **changes
        )

    def _with_view(self, scenario: bc.Scenario, name: str) -> bc.Scenario:
        if VIEWS[name].control or self.step.control in step_controls.SIMULATION_CONTROLS:
            return self._with_control(
                scenario, VIEWS[name].control or build_default_step(scenario, name).control, view=name
            )
        return self._with_step(scenario, view=name)

    def _with_fixed_value(self, scenario: bc.Scenario, name: str, value: float | None) -> bc.Scenario:
        fixed_values = dict(scenario.lessons[self.lesson_index].steps[self.step_index].given)
        if value is None:
            fixed_values.pop(name, None)
        else:
            # The setter raises InputError if the value is invalid.
            step_controls.get_control(scenario, name).get_parameter(scenario).setter(scenario, value)
            fixed_values[name] = value
        return self._with_step(scenario, given=fixed_values)

    def _make_reorder_action(
        self, order: list[int], selected_index: int
    ) -> Callable[[bc.Scenario], bc.Scenario]:
        """Return an action that arranges the steps in `order` and selects the one at `selected_index`.

        `order` lists current step indices. Omitting one removes that step, and repeating one adds a copy.
        """

        def reorder_steps(scenario: bc.Scenario) -> bc.Scenario:
            steps = [scenario.lessons[self.lesson_index].steps[i] for i in order]
            if len(order) > len(self.lesson.steps):
                steps[selected_index] = steps[selected_index].replace(text="", prediction="")
            updated = self._with_lesson(scenario, steps=steps)
            get_session().view.step_index = selected_index
            return updated

        return reorder_steps

    def _build_step_buttons(self) -> list[Widget]:
        index = self.step_index
        step_count = len(self.lesson.steps)
        before, after = list(range(index)), list(range(index + 1, step_count))
        widgets = [
            toolkit.build_tag("step", f"Step {index + 1} of {step_count}"),
            toolkit.build_button(
                "add step",
                "Add a step",
                self._make_reorder_action([*before, index, index, *after], index + 1),
            ),
        ]
        if before:
            move_earlier = self._make_reorder_action([*before[:-1], index, before[-1], *after], index - 1)
            widgets.append(toolkit.build_button("step up", "Move this step earlier", move_earlier, "↑"))
        if after:
            move_later = self._make_reorder_action([*before, after[0], index, *after[1:]], index + 1)
            widgets.append(toolkit.build_button("step down", "Move this step later", move_later, "↓"))
        if before or after:
            remove_step = self._make_reorder_action([*before, *after], min(index, step_count - 2))
            widgets.append(toolkit.build_button("remove step", "Remove this step", remove_step, "✕"))
        return widgets

    def _build_control_rows(self, titles: dict[str, str]) -> list[Row]:
        step = self.step
        has_fixed_control = step.view in VIEWS and bool(VIEWS[step.view].control)
        missing_title = "A guess that is gone" if "#" in step.control else f"{step.control} (gone)"
        options = titles | {step.control: titles.get(step.control, missing_title)}
        selector = toolkit.build_select("step control", "Control", step.control, self._with_control, options)
        range_inputs = [
            toolkit.build_number_input(
                f"step {field}", label, getattr(step, field), self._make_field_setter(field)
            )
            for field, label in (("low", "From"), ("high", "to"), ("start", "starting at"))
        ]
        return [Row(range_inputs)] if has_fixed_control else [Row([selector]), Row(range_inputs)]

    def _build_fixed_value_rows(self, available_controls: dict[str, step_controls.StepControl]) -> list[Row]:
        def build_row(i: int, name: str, value: float) -> Row:
            def set_value(scenario: bc.Scenario, new_value: float | None) -> bc.Scenario:
                return self._with_fixed_value(scenario, name, new_value)

            number_input = toolkit.build_number_input(
                f"step held {i}",
                available_controls[name].title if name in available_controls else name,
                value,
                set_value,
            )
            return Row(
                [
                    number_input,
                    toolkit.build_remove_button(
                        f"unhold {i}", "Let it be", lambda scenario: set_value(scenario, None)
                    ),
                ]
            )

        def fix_parameter(scenario: bc.Scenario, name: str) -> bc.Scenario:
            parameter = available_controls[name].get_parameter(scenario)
            default_value = parameter.low if parameter.is_log_scale else 0
            return self._with_fixed_value(scenario, name, parameter.value or default_value)

        used_names = self.step.control, *self.step.given
        options = {
            name: control.title for name, control in available_controls.items() if name not in used_names
        }
        rows = [build_row(i, *item) for i, item in enumerate(self.step.given.items())]
        return [
            *rows,
            Row([toolkit.build_menu("hold", "Set a number for this step…", options, fix_parameter)]),
        ]

    def build_groups(self) -> list[Group]:
        """Build the editor's panel."""
        step = self.step
        try:
            available_controls = step_controls.get_available_controls(self.scenario)
        except bc.InputError:  # The step's view reports the error, and its texts must stay editable.
            available_controls = {}
        views = {name: view.title for name, view in VIEWS.items() if not name.startswith("script")}
        views |= {step.view: VIEWS[step.view].title if step.view in VIEWS else step.view}
        title = toolkit.build_text_input(
            "lesson title",
            "Title",
            self.lesson.title,
            lambda scenario, text: self._with_lesson(scenario, title=text),
        )
        rows = [
            Row([title]),
            Row(self._build_step_buttons()),
            Row(
                [
                    toolkit.build_text_area(
                        "step text",
                        "What to tell the class",
                        step.text,
                        self._make_field_setter("text"),
                        _MAX_TEXT_LENGTH,
                    )
                ]
            ),
            Row([toolkit.build_select("step view", "View", step.view, self._with_view, views)]),
            *self._build_control_rows({name: control.title for name, control in available_controls.items()}),
            *self._build_fixed_value_rows(available_controls),
            Row(
                [
                    toolkit.build_text_area(
                        "step prediction",
                        "What to have them predict first, if anything",
                        step.prediction,
                        self._make_field_setter("prediction"),
                        _MAX_TEXT_LENGTH,
                    )
                ]
            ),
            Row([toolkit.build_button("delete lesson", "Delete this lesson", self._without_lesson)]),
        ]
        return [Group(rows, "editor")]

    def _without_lesson(self, scenario: bc.Scenario) -> bc.Scenario:
        return scenario.replace(
            lessons=[lesson for i, lesson in enumerate(scenario.lessons) if i != self.lesson_index]
        )
