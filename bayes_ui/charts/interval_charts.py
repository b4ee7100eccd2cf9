"""These charts show intervals in rows, each row on its own axis."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_core.app_api import choose_significant_digits, format_interval, format_number, format_probability
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.chart_values import Array, PerFrame, format_elementwise
from bayes_ui.charts.figure import Figure

MAX_INTERVAL_ROWS = 5
# A name of this many characters fits beside its numbers on a phone screen.
MAX_NAME_LENGTH = 26


@dataclass(frozen=True)
class Intervals:
    """A series holds one distribution's estimates and intervals, with one value per chart row.

    `missing_label` is shown in place of an interval that is not finite. `tail_probability`, if given, is
    written to the right of each row.
    """

    style: str
    name: str
    estimate: Array
    lower: Array
    upper: Array
    missing_label: str = "flat"
    tail_probability: Array | None = None

    def select_rows(self, indices: list[int]) -> Intervals:
        """Return the series with `estimate`, `lower` and `upper` restricted to `indices`."""
        estimate, lower, upper = (values[..., indices] for values in (self.estimate, self.lower, self.upper))
        return replace(self, estimate=estimate, lower=lower, upper=upper)


def build_interval_chart(
    title: str,
    names: Sequence[str],
    axes: Sequence[Axis],
    series: Sequence[Intervals],
    threshold: PerFrame = 0,
    min_rows: int = 3,
    tail_labels: Sequence[str] = (),
) -> Figure:
    """Build a chart with one row for each of `names`, showing the intervals of all `series`.

    The last series's estimates and intervals are also written as text. A dashed line marks `threshold`,
    unless it is None. The chart has space for at least `min_rows` rows. `tail_labels` names the event of each
    row's tail probability, such as "> 0".
    """
    legend = [(intervals.style, intervals.name) for intervals in series]
    # A single row has space to name each series beside its tail probability.
    is_single_row = len(names) == min_rows == 1
    if not tail_labels:
        right_margin = 0.9
    elif is_single_row:
        right_margin = 10.6
    else:
        right_margin = 5.2
    figure = Figure(
        title,
        ("grid", "rule", "point", "label", "text"),
        legend=legend,
        margins=(0.4, right_margin, 0.2, 0.9),
    )
    row_height = 1 / max(len(names), min_rows)
    has_tall_rows = len(names) < 4
    bottoms = 1 - (np.arange(len(names)) + (0.8 if has_tall_rows else 0.75)) * row_height
    tops = 1 - (np.arange(len(names)) + (0.19 if has_tall_rows else 0.25)) * row_height
    for tail_label, top in zip(tail_labels, tops.tolist(), strict=False):
        heading = f"Chance {tail_label}" if is_single_row else f"P({tail_label})"
        figure.add_text(1, top, heading, "over chance", layer="label")
    for name, axis, bottom, top in zip(names, axes, bottoms.tolist(), tops.tolist(), strict=True):
        figure.add_text(0, top, name, "long name" if len(name) > MAX_NAME_LENGTH else "name", layer="label")
        figure.add_mark("grid", 0, bottom, 1, bottom, "axis")
        for position, text in axis.compute_ticks(5):
            figure.add_text(position, bottom, text, "below", layer="label")
    low, high = np.array([(axis.low, axis.high) for axis in axes]).reshape(-1, 2).T

    def normalize(values: PerFrame) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray((values - low) / (high - low))

    threshold_x = normalize(math.nan if threshold is None else threshold)
    threshold_x = np.where((threshold_x > 0) & (threshold_x < 1), threshold_x, np.nan)
    figure.add_marks("rule", threshold_x, bottoms, threshold_x, tops - 0.25 * (tops - bottoms), "ink")
    # The label of a missing interval moves aside where the dashed line would cross it.
    missing_label_x = np.where((threshold_x > 0.08) & (threshold_x < 0.4), threshold_x + 0.03, 0.12)
    for i, intervals in enumerate(series):
        y = tops - (tops - bottoms) * (i + 0.9) / (len(series) + 0.5)
        _draw_intervals(figure, intervals, normalize, y, missing_label_x)
        if intervals.tail_probability is not None and (has_tall_rows or intervals is series[-1]):
            prefix = f"{intervals.name}: " if is_single_row else ""
            probability_labels = prefix + format_elementwise(format_probability, intervals.tail_probability)
            label_y = y if has_tall_rows else (tops + bottoms) / 2
            figure.add_marks("text", 1, label_y, intervals.style, probability_labels, "chance")
        if intervals is not series[-1] and (has_tall_rows or len(series) < 3):
            _label_clipped_centres(figure, intervals, normalize(intervals.estimate), y)
    last = series[-1]
    estimate_labels = format_elementwise(_format_estimate, last.estimate, last.lower, last.upper)
    figure.add_marks("text", 1, tops, last.style, estimate_labels, "value")
    return figure


def compute_stable_axis(series: Sequence[Intervals], row_index: int, threshold: float = 0) -> Axis:
    """Return an axis for row `row_index` that seldom changes when the prior does.

    `series` starts with the prior. The axis is based on the first later series with a finite interval,
    normally that of the data alone, and is doubled until the last series fits. It is extended to the prior
    and to `threshold` if they are near.
    """
    last = series[-1]
    base = next(
        (
            intervals
            for intervals in series[1:]
            if math.isfinite(intervals.lower[row_index]) and math.isfinite(intervals.upper[row_index])
        ),
        last,
    )
    axis = Axis.from_values(
        [base.lower[row_index], base.upper[row_index], base.estimate[row_index]],
        padding=0.45 if base is not last else 0.1,
    )
    width = axis.high - axis.low
    low, high = axis.low, axis.high
    # The axis includes the prior's interval, unless that would compress the other intervals too much.
    prior = series[0]
    half_width = width / 2
    if low - width < prior.lower[row_index] and prior.upper[row_index] < high + width:
        low -= half_width * max(math.ceil((low - prior.lower[row_index]) / half_width), 0)
        high += half_width * max(math.ceil((prior.upper[row_index] - high) / half_width), 0)
    if axis.low - width < threshold < axis.high + width:
        low, high = min(low, threshold - 0.08 * width), max(high, threshold + 0.08 * width)
    while -1e290 < last.lower[row_index] < low:
        low -= high - low
    while 1e290 > last.upper[row_index] > high:
        high += high - low
    return Axis(low, high)


def _format_estimate(estimate: float, lower: float, upper: float) -> str:
    if not (math.isfinite(lower) and math.isfinite(upper)):
        return ""
    digits = choose_significant_digits(estimate, upper - lower)
    return f"{format_number(estimate, digits)} ({format_interval(lower, upper)})"


def _draw_intervals(
    figure: Figure,
    intervals: Intervals,
    normalize: Callable[[Array], Array],
    y: Array,
    missing_label_x: Array,
) -> None:
    def mask_y(is_visible: Array) -> Array:
        return np.where(is_visible, y, np.nan)

    centre, lower, upper = map(normalize, (intervals.estimate, intervals.lower, intervals.upper))
    is_finite = np.isfinite(intervals.upper)
    style = intervals.style
    if not is_finite.all():
        label = f"{intervals.name.lower()}: {intervals.missing_label}"
        figure.add_marks("text", missing_label_x, mask_y(~is_finite), style, label, "right of")
    figure.add_marks("rule", np.clip(lower, 0, 1), mask_y(is_finite), np.clip(upper, 0, 1), y, style)
    figure.add_marks("point", centre, mask_y(is_finite & (centre >= 0) & (centre <= 1)), style, "")
    for edge_x, direction, is_outside in ((0, "left", lower < 0), (1, "right", upper > 1)):
        if (is_outside & is_finite).any():
            figure.add_marks("point", edge_x, mask_y(is_outside & is_finite), style, f"triangle-{direction}")


def _label_clipped_centres(figure: Figure, intervals: Intervals, centre: Array, y: Array) -> None:
    """Write each estimate that lies outside its axis as text at the nearer end."""
    for x, direction, is_outside in ((0.025, "left", centre < 0), (0.975, "right", centre > 1)):
        if (is_clipped := is_outside & np.isfinite(intervals.upper)).any():
            texts = format_elementwise(
                lambda value, is_clipped: f"centre {format_number(value)}" if is_clipped else "",
                intervals.estimate,
                is_clipped,
            )
            figure.add_marks(
                "text", x, np.where(is_clipped, y, np.nan), intervals.style, texts, f"above {direction}"
            )
