"""The practice question has a known answer and the interview's format. The scenario does not store it."""

from functools import partial

import bayes_core as bc
from bayes_core.app_api import format_interval, format_number
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

# Each example maps to a column and a question about its mean. The first is used unless it is being studied.
_QUESTIONS = {
    "penguins": (
        "body_mass_g",
        "What is the average weight, in grams, of adult penguins of the Antarctic Peninsula?",
    ),
    "births": ("weight", "What is the average weight, in grams, of babies born after 35 to 42 weeks?"),
}
_ORDERED_FIELDS = ("least", "low", "best", "high", "most")


def build_groups(scenario: bc.Scenario) -> list[Group]:
    """Build the practice question, with feedback once all five judgements are entered."""
    example = next(name for name in _QUESTIONS if name != scenario.source.example)
    column, question = _QUESTIONS[example]
    selections = get_session().view.selections

    def get_judgements() -> dict[str, float]:
        return {
            field: float(text) for field in _ORDERED_FIELDS if (text := selections.get(f"practice {field}"))
        }

    judgements = get_judgements()

    def set_judgement(field: str, _: bc.Scenario, value: float | None) -> None:
        updated = {**get_judgements(), field: value}
        values = [judgement for name in _ORDERED_FIELDS if (judgement := updated.get(name)) is not None]
        if values != sorted(values):
            raise bc.InputError("The best guess belongs inside the range, and the range inside the limits.")
        selections[f"practice {field}"] = "" if value is None else repr(value)

    def build_input(field: str, label: str) -> Widget:
        return toolkit.build_number_input(
            f"practice {field}", label, judgements.get(field), partial(set_judgement, field)
        )

    steps = [
        (
            "Begin with limits, so that a first guess does not hold you too tightly.",
            [build_input("least", "It could hardly be below"), build_input("most", "or above")],
        ),
        (
            "The truth should be as likely above your best guess as below it.",
            [build_input("best", "Best guess")],
        ),
        (
            "You should be surprised one time in ten. Most people are at first too sure.",
            [build_input("low", "It lies, 9 times in 10, from"), build_input("high", "to")],
        ),
    ]
    rows = []
    previous_ids = list[str]()
    for i, (explanation, inputs) in enumerate(steps):
        widgets = [toolkit.build_static_text(f"why {i}", explanation), *inputs]
        rows.append(Row([toolkit.hide_until_filled(widget, tuple(previous_ids)) for widget in widgets]))
        previous_ids += [widget.props["id"] for widget in inputs]
    if len(judgements) == len(_ORDERED_FIELDS):
        rows.append(
            Row(
                [
                    toolkit.build_static_text(
                        "verdict",
                        _format_feedback(example, column, judgements["low"], judgements["high"]),
                        is_heading=True,
                    )
                ]
            )
        )
    return [
        Group([Row([toolkit.build_static_text("intro", f"For practice only. {question}")])]),
        Group(rows, "table"),
    ]


def _format_feedback(example: str, column: str, low: float, high: float) -> str:
    values = bc.example(example).table[column].dropna()
    true_mean = float(values.mean())
    summary = f"Among {len(values)} that were weighed, the average was {format_number(true_mean)} grams."
    if low <= true_mean <= high:
        return f"{summary} Your range, {format_interval(low, high)}, holds that."
    return (
        f"{summary} Your range, {format_interval(low, high)}, misses that. "
        "A good one does so only one time in ten."
    )
