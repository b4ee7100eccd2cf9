"""These charts show probabilities as labelled horizontal bars."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bayes_core.app_api import format_percent
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.chart_values import Array, PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure


def build_bar_chart(
    title: str,
    names: ArrayLike,
    values: Array,
    markers: Array | None = None,
    legend: Sequence[tuple[str, str]] = (),
    max_value: float = 1.0,
    row_count: int = 0,
    style: str = "posterior",
) -> Figure:
    """Build a chart with one bar for each of `names`, on a scale from 0 to `max_value`.

    Each name is written above its bar, and may have two lines. The chart has space for at least `row_count`
    bars. `markers` adds a point to each bar, in the last style of `legend`.
    """
    marker_layers = [] if markers is None else ["point"]
    layers = ("grid", "box", *marker_layers, "label", "text")
    figure = Figure(title, layers, legend=legend, margins=(0.4, 1.4, 1.5, 0.9))
    names = np.array(names, dtype=object)
    bar_count = values.shape[-1]
    row_count = max(row_count, bar_count, 1)
    upper_labels = format_elementwise(lambda name: name.rpartition("\n")[0], names)
    lower_labels = format_elementwise(lambda name: name.rpartition("\n")[2], names)
    has_upper_labels = (upper_labels != "").any()
    if row_count <= 8:
        thickness = 0.42 / row_count
    elif row_count <= 12:
        thickness = 0.3 / row_count
    else:
        thickness = 0.2 / row_count
    if has_upper_labels:
        thickness *= 0.6
    _draw_scale(figure, max_value, 4)
    bottom = 1 - (np.arange(bar_count) + 0.92) / row_count
    top = bottom + thickness
    figure.add_marks("box", 0, bottom, np.clip(values / max_value, 0.002, 1), top, style)
    figure.add_marks("text", 0, top, "ink", lower_labels, "label")
    if has_upper_labels:
        figure.add_marks("text", 0, top, "ink", upper_labels, "upper label")
    figure.add_marks("text", 1, top, "ink", format_elementwise(format_percent, values), "value")
    if markers is not None:
        figure.add_marks(
            "point", np.minimum(markers / max_value, 1), bottom + thickness / 2, legend[-1][0], ""
        )
    return figure


def _draw_scale(figure: Figure, max_value: float, max_ticks: int) -> None:
    for position, text in Axis(0, 100 * max_value).compute_ticks(max_ticks):
        figure.add_mark("grid", position, 0, position, 1, "grid")
        figure.add_text(position, 0, f"{text}%", "below", layer="label")


def build_compact_bar_chart(
    title: str,
    names: Sequence[str],
    values: Array,
    markers: Array,
    selected_index: PerFrame,
    legend: Sequence[tuple[str, str]],
) -> Figure:
    """Build a chart for many bars, with `names` in the left margin.

    `legend` has three entries, whose styles are those of the bars, the `markers` and the pointer to row
    `selected_index`. An index past the last row hides the pointer.
    """
    (bar_style, _), (marker_style, _), (pointer_style, _) = legend
    left_margin = 1.3 + 0.39 * max(map(len, names))
    figure = Figure(
        title, ("grid", "box", "point", "label"), legend=legend, margins=(0.4, 1.2, 1.5, left_margin)
    )
    _draw_scale(figure, 1, 5)
    y = 1 - (np.arange(len(names)) + 0.5) / len(names)
    half_height = 0.36 / len(names)
    figure.add_marks("label", 0, y, "ink", names, "left of")
    figure.add_marks("box", 0, y - half_height, values, y + half_height, bar_style)
    figure.add_marks("point", markers, y, marker_style, "")
    pointer_y = np.append(y, np.nan)[np.minimum(selected_index, len(y))]
    figure.add_marks("point", 1, pointer_y, pointer_style, "")
    return figure
