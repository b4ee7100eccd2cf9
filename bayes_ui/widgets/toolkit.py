"""The toolkit builds widgets, and renders the panels that hold them.

In every builder, `name` is the widget's id and the key of its help text, and `change` applies a new value
to the scenario. All text is displayed as plain text, never as Markdown.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_json

import bayes_core as bc
from bayes_core.app_api import TunableParameter, format_quoted_list, parse_number_input
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.frame_registry import FrameRegistry, Sweep
from bayes_ui.session.session_state import EditResult
from bayes_ui.web import assets
from bayes_ui.widgets import help_texts
from bayes_ui.widgets.edit_queue import Change as Change
from bayes_ui.widgets.edit_queue import EditDispatcher, EditHandler
from bayes_ui.widgets.slider_scale import Scale


@dataclass(frozen=True)
class Widget:
    """A widget describes one control and the edit that it makes.

    `props` is sent to the browser; web/modules/panel.js documents what each kind needs. A widget with a
    `scale` can be dragged through frames. `get_frame_props` returns the props to show in a frame of another
    widget's drag.
    """

    props: dict[str, Any]
    change: Change | None = None
    scale: Scale | None = None
    get_frame_props: Callable[[bc.Scenario], dict[str, Any]] | None = None


@dataclass(frozen=True)
class Row:
    """A row holds widgets that are laid out together, and an optional error message about them."""

    widgets: Sequence[Widget]
    error_message: str | None = None
    name: str = ""
    is_inactive: bool = False


@dataclass(frozen=True)
class Group:
    """A group holds the rows of a panel that share one CSS class."""

    rows: Sequence[Row]
    css_class: str = ""


def _build_widget(kind: str, name: str, label: str, change: Change | None, **props: Any) -> Widget:
    return Widget(
        {"kind": kind, "id": name, "label": label, "help": help_texts.get_help_text(name), **props}, change
    )


def build_slider(
    get_parameter: Callable[[bc.Scenario], TunableParameter[bc.Scenario]],
    scenario: bc.Scenario,
    label: str,
    format_hint: Callable[[bc.Scenario], str] = lambda _: "",
) -> Widget:
    """Build a slider, with an input for an exact value, for the parameter that `get_parameter` returns.

    `format_hint` returns the text beside the label.
    """
    parameter = get_parameter(scenario)
    scale = Scale.from_rounded_range(*parameter.bounds, parameter.is_log_scale)
    props = {"value": parameter.value, "hint": format_hint(scenario), **vars(scale)}
    widget = _build_widget("slider", parameter.name, label, _with_number_parsing(parameter.setter), **props)
    return replace(
        widget,
        scale=scale,
        get_frame_props=lambda frame: {"value": get_parameter(frame).value, "hint": format_hint(frame)},
    )


def build_drag_handle(
    name: str,
    label: str,
    value: float,
    scale: Scale,
    change: Change,
    x: float,
    axis: tuple[float, float],
    beside: float | None = None,
) -> Widget:
    """Build a handle that is dragged vertically over a chart, at the horizontal position `x`.

    `axis` is the (low, high) range of the chart's y axis. `beside` is the value of a neighbouring handle,
    which this one avoids overlapping so that both can be grabbed.
    """
    props = {"value": value, "x": x, "axis": axis, "beside": beside, **vars(scale)}
    return replace(_build_widget("handle", name, label, change, **props), scale=scale)


def build_click_area(name: str, label: str, change: Change) -> Widget:
    """Build a clickable area over a chart. Its value is the click's (x, y), from 0 to 1 with y upwards."""
    return _build_widget("surface", name, label, change)


def build_number_input(name: str, label: str, value: object, change: Change) -> Widget:
    """Build a number input. `change` receives the parsed number, or None if the input is empty."""
    return _build_widget(
        "number",
        name,
        label,
        _with_number_parsing(change),
        value=value if isinstance(value, float | int) else None,
    )


class _AmbiguousNumberError(bc.InputError):
    """The entered text can be parsed as any of several numbers, which `candidates` lists."""

    def __init__(self, text: str, candidates: list[float]) -> None:
        super().__init__(f"{text} can be read in two ways. Which do you mean?")
        self.candidates = candidates


def _with_number_parsing(change: Change) -> Change:
    """Wrap `change` so that it accepts an input's text as well as a slider's number."""

    def parse_and_apply(scenario: bc.Scenario, raw_value: str | float) -> EditResult | None:
        if not isinstance(raw_value, str):
            return change(scenario, raw_value)
        candidates = parse_number_input(raw_value)
        if len(candidates) > 1:
            raise _AmbiguousNumberError(raw_value.strip(), candidates)
        if raw_value.strip() and not candidates:
            raise bc.InputError(f"{format_quoted_list([raw_value.strip()])} is not a number.")
        return change(scenario, candidates[0] if candidates else None)

    return parse_and_apply


def build_date_input(name: str, label: str, value: object, change: Change) -> Widget:
    """Build a date input. `value` is a string such as 2026-03-31, optionally with a time of day."""
    return _build_widget("date", name, label, change, value=value if isinstance(value, str) else None)


def build_mini_histogram(name: str, label: str, heights: Sequence[float]) -> Widget:
    """Build an inline histogram of `heights`, which `label` describes."""
    return _build_widget(
        "bars", name, label, None, heights=[round(height / max(heights), 3) for height in heights]
    )


def build_text_input(name: str, label: str, value: str, change: Change, max_length: int = 1000) -> Widget:
    """Build a single-line text input."""
    return _build_widget("text", name, label, change, value=value, most=max_length)


def build_text_area(name: str, label: str, value: str, change: Change, max_length: int) -> Widget:
    """Build a multi-line text input."""
    return _build_widget("paragraph", name, label, change, value=value, most=max_length)


def build_select(
    name: str, label: str, value: object, change: Change, options: Mapping[str, str] | Sequence[str]
) -> Widget:
    """Build a drop-down. `options` is a sequence of values, or a mapping from each value to its label."""
    pairs = list(options.items() if isinstance(options, Mapping) else zip(options, options, strict=True))
    return _build_widget("select", name, label, change, value=value, options=pairs)


def build_menu(name: str, title: str, options: Mapping[str, str] | Sequence[str], change: Change) -> Widget:
    """Build an unlabelled drop-down that applies the selected option and then shows `title` again."""
    labels = options if isinstance(options, Mapping) else {option: option for option in options}
    return hide_label(build_action_select(name, title, title, labels, change))


def build_action_select(
    name: str, label: str, prompt: str, options: Mapping[str, str], change: Change
) -> Widget:
    """Build a drop-down that applies the selected option and then shows `prompt` again.

    Key presses open it, because a closed drop-down would apply an option on every arrow key.
    """
    widget = build_select(
        name, label, "", lambda scenario, key: change(scenario, key) if key else None, {"": prompt, **options}
    )
    return replace(widget, props=widget.props | {"is_menu": True})


def hide_until_filled(widget: Widget, input_ids: Sequence[str], is_visible: bool = False) -> Widget:
    """Return `widget`, hidden until the inputs `input_ids` have text, unless `is_visible` is true.

    The browser reveals it without a round trip, so the Tab key reaches it immediately.
    """
    return widget if is_visible else replace(widget, props=widget.props | {"after": input_ids})


def hide_label(widget: Widget) -> Widget:
    """Return `widget` with its label exposed only to screen readers."""
    return replace(widget, props=widget.props | {"look": "unlabelled"})


def build_checkbox(name: str, label: str, value: bool, change: Change) -> Widget:
    """Build a checkbox."""
    return _build_widget("check", name, label, change, value=value)


def build_button(
    name: str, label: str, action: Callable[[bc.Scenario], EditResult | None], symbol: str = ""
) -> Widget:
    """Build a button. If it shows a `symbol`, `label` is only its tooltip and accessible name."""
    return _build_widget("button", name, label, lambda scenario, _: action(scenario), symbol=symbol)


def build_remove_button(name: str, label: str, action: Callable[[bc.Scenario], EditResult | None]) -> Widget:
    """Build a button that removes its own row, after which the browser renumbers the rows below."""
    widget = build_button(name, label, action, "✕")
    return replace(widget, props=widget.props | {"removes_row": True})


def build_static_text(name: str, label: str, is_heading: bool = False) -> Widget:
    """Build a read-only text or heading."""
    return _build_widget("heading" if is_heading else "words", name, label, None)


def build_label(name: str, text: str) -> Widget:
    """Build a read-only text that shares its line with other widgets."""
    return _build_widget("label", name, text, None)


def build_tag(name: str, text: str) -> Widget:
    """Build a short read-only text that is only as wide as its content."""
    return _build_widget("tag", name, text, None)


def build_multiselect(
    name: str,
    title: str,
    selected: Sequence[str],
    options: Sequence[str],
    change: Change,
    is_wide: bool = True,
) -> list[Widget]:
    """Build a drop-down that adds one of `options`, and a button to remove each of `selected`."""

    def build_chip(item: str) -> Widget:
        remaining = [other for other in selected if other != item]
        return _build_widget(
            "button",
            f"{name} {item}",
            f"Remove {item}",
            lambda scenario, _: change(scenario, remaining),
            chip=item,
        )

    unselected = {option: option for option in options if option not in selected}
    add_select = build_action_select(
        name, title, "Add…", unselected, lambda scenario, item: change(scenario, [*selected, item])
    )
    return [
        replace(add_select, props=add_select.props | {"look": "wide" if is_wide else "narrow"}),
        *map(build_chip, selected),
    ]


def make_field_setter(name: str) -> Change:
    """Return a change that sets the scenario's field `name`."""
    return lambda scenario, value: scenario.replace(**{name: value})


def build_blinding_checkbox(label: str) -> Widget:
    """Build the checkbox that hides the responses. It is one of the few controls that can reveal them."""

    def handle_toggle(scenario: bc.Scenario, should_hide: bool) -> bc.Scenario | None:
        if should_hide:
            return scenario.replace(hide_responses=True)
        get_session().reveal_responses()
        return None

    return build_checkbox("hide", label, get_session().scenario.hide_responses, handle_toggle)


def make_selection_setter(name: str) -> Change:
    """Return a change that sets the view's selection `name`, and leaves the scenario unchanged."""
    return lambda _, value: get_session().view.selections.update({name: value})


def build_view_select(
    name: str, label: str, options: Mapping[str, str] | Sequence[str]
) -> tuple[str, Widget]:
    """Return the selected value and the drop-down of a setting that affects only the view."""
    selected = get_session().view.selections.get(name)
    selected = selected if selected in options else next(iter(options))
    return str(selected), build_select(name, label, selected, make_selection_setter(name), options)


def paginate(name: str, label: str, item_count: int, page_size: int) -> tuple[range, list[Widget]]:
    """Return the item indices of the current page, and a list with a page selector if one is needed."""
    if item_count <= page_size:
        return range(item_count), []
    options = {
        str(i): f"{i + 1} to {min(i + page_size, item_count)} of {item_count}"
        for i in range(0, item_count, page_size)
    }
    start, widget = build_view_select(name, label, options)
    return range(int(start), min(int(start) + page_size, item_count)), [widget]


def _register_widget(registry: FrameRegistry, widget: Widget) -> None:
    if widget.scale and widget.change:
        registry.sweeps[widget.props["id"]] = Sweep(widget.scale.make_grid, widget.change)
    if widget.get_frame_props:
        registry.widget_updaters[widget.props["id"]] = widget.get_frame_props


def render_panel(key: str, *groups: Group, overlay_box: dict[str, int] | None = None) -> None:
    """Render `groups` as the panel `key`, and register their edit handlers and sweeps.

    Edits arrive through the page shell, not as this component's value. `overlay_box` positions the panel over
    a chart, in pixels.
    """
    session = get_session()
    dispatcher = session.get_state(EditDispatcher)
    rejections = dispatcher.get_rejections(key, session.scenario)
    handlers: dict[str, EditHandler] = {}

    def build_row(row: Row) -> dict[str, Any]:
        widget_props = []
        error_message = row.error_message
        candidates = []
        for widget in row.widgets:
            props = widget.props
            handlers[props["id"]] = EditHandler(widget.change, props["kind"], row.widgets[0].props["id"])
            _register_widget(session.frame_registry, widget)
            if rejection := rejections.get(props["id"]):
                props = props | {"value": rejection.value, "is_refused": True}
                error_message = str(rejection.error)
                if isinstance(rejection.error, _AmbiguousNumberError):
                    candidates = [
                        (props["id"], value, f"{value:.12g}") for value in rejection.error.candidates
                    ]
            widget_props.append(props)
        return {
            "cells": widget_props,
            "problem": error_message,
            "meanings": candidates,
            "name": row.name,
            "off": row.is_inactive,
        }

    group_props = [
        {"index": index, "look": group.css_class, "rows": list(map(build_row, group.rows))}
        for index, group in enumerate(groups)
        if group.rows
    ]
    dispatcher.handlers[key] = handlers
    # The payload is sent as bytes so that Streamlit does not scan it for DataFrames.
    payload = to_json(
        {
            "panel": key,
            "groups": group_props,
            "place": overlay_box,
            "acknowledged": dispatcher.last_acknowledged,
        },
        inf_nan_mode="null",
    )
    assets.get_component("controls")(key=key, data=payload)


def render_inline_panel(key: str, *widgets: Widget) -> None:
    """Render `widgets` as a one-line panel, or nothing if there are none."""
    if widgets:
        render_panel(key, Group([Row(widgets)], "strip"))


def render_chart_overlay(
    key: str, widgets: Sequence[Widget], padding: dict[str, int], height: int, css_class: str
) -> None:
    """Render `widgets` over the plotting area of the preceding chart, given its `padding` and `height`."""
    insets = {side: padding[side] for side in ("left", "right", "bottom")}
    render_panel(
        key,
        Group([Row(widgets)], css_class),
        overlay_box=insets | {"height": height - padding["top"] - padding["bottom"]},
    )
