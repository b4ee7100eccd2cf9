"""Axes and plots convert data coordinates to figure positions, and draw ticks and titles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_core.app_api import as_days, choose_round_step, choose_significant_digits, format_number, from_days
from bayes_ui.charts.chart_values import Array, PerFrame
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.label_fitting import abbreviate_names

Endpoints = tuple[ArrayLike, ArrayLike]

PLOT_MARGINS = (1.9, 1.2, 3.1, 3.6)
_DATE_FORMATS = {"Y": "%Y", "M": "%b %Y", "D": "%d %b", "h": "%H:%M", "m": "%H:%M", "s": "%H:%M:%S"}


@dataclass(frozen=True)
class Axis:
    """An axis maps the data range from `low` to `high` onto positions from 0 to 1.

    If `levels` is given, the axis is categorical, with the levels at 0, 1, … If `dates` is true, its values
    are in days. If `log` is true, its scale is logarithmic.
    """

    low: float
    high: float
    title: str = ""
    log: bool = False
    levels: Sequence[str] = ()
    dates: bool = False

    @classmethod
    def from_values(
        cls, *values: ArrayLike, title: str = "", padding: float = 0.06, dates: bool = False
    ) -> Axis:
        """Create an axis that spans the finite `values`, plus the fraction `padding` at each end."""
        finite_values = np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in values])
        finite_values = finite_values[np.abs(finite_values) < 1e300]
        low, high = (
            (float(finite_values.min()), float(finite_values.max())) if len(finite_values) else (0.0, 0.0)
        )
        if high - low > 1e-12 * abs(high) + 1e-250:
            margin = (high - low) * padding
        elif high != 0:  # The values are equal to within rounding, so their magnitude sets the width.
            margin = abs(high) / 10 + 1e-250
        else:
            margin = 1
        return cls(low - margin, high + margin, title, dates=dates)

    @classmethod
    def from_levels(cls, levels: Sequence[str], title: str) -> Axis:
        """Create a categorical axis with one unit for each of `levels`."""
        return cls(-0.5, len(levels) - 0.5, title, levels=levels)

    def extend_to(self, *values: float) -> Axis:
        """Return the axis, extended if necessary to include the finite `values`."""
        padded = Axis.from_values(values, [self.low, self.high], padding=0.03)
        low = padded.low if any(-1e300 < value < self.low for value in values) else self.low
        high = padded.high if any(self.high < value < 1e300 for value in values) else self.high
        return replace(self, low=low, high=high)

    def normalize(self, values: ArrayLike) -> Array:
        """Convert `values` to positions, which are 0 at `low` and 1 at `high`."""
        array: Array = np.asarray(values, dtype=float)
        with np.errstate(all="ignore"):
            if self.log:
                return np.asarray(
                    (np.log(array) - math.log(self.low)) / (math.log(self.high) - math.log(self.low))
                )
            return np.asarray((array - self.low) / (self.high - self.low))

    def denormalize(self, position: float) -> float:
        """Convert `position` to a data value. This inverts `normalize` on a linear axis only."""
        return self.low + position * (self.high - self.low)

    def make_grid(self, point_count: int) -> Array:
        """Return `point_count` equally spaced values from `low` to `high`."""
        return np.linspace(self.low, self.high, point_count)

    def compute_ticks(self, max_ticks: int = 6, max_characters: int = 70) -> list[tuple[float, str]]:
        """Return the position and the label of each tick.

        `max_ticks` is approximate, and a categorical axis may have twice as many. The labels of a categorical
        axis are abbreviated to share `max_characters`.
        """
        if self.levels:
            values = list(range(0, len(self.levels), math.ceil(len(self.levels) / (2 * max_ticks))))
            labels = abbreviate_names((self.levels[i] for i in values), max(max_characters // len(values), 4))
        elif self.dates:
            return [
                (float(self.normalize(day)), text)
                for day, text in _compute_date_ticks(self.low, self.high, max_ticks)
            ]
        elif self.log:
            first = math.ceil(math.log10(self.low) - 1e-9)
            last = math.floor(math.log10(self.high) + 1e-9)
            powers = range(first, last + 1, max(math.ceil((last - first + 1) / max_ticks), 1))
            values = [10.0**power for power in powers]  # type: ignore[misc]
            labels = [format_number(10.0**power) if -4 < power < 5 else f"1e{power}" for power in powers]
        else:
            step = choose_round_step(1.8 * (self.high - self.low) / max_ticks)
            while math.floor(self.high / step) <= math.ceil(self.low / step):
                step = choose_round_step(0.9 * step)
            multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            values = [multiple * step for multiple in multiples]  # type: ignore[misc]
            labels = [_format_tick(value, step) for value in values]
        return list(zip(self.normalize(values).tolist(), labels, strict=True))


def _compute_date_ticks(low: float, high: float, max_ticks: int) -> list[tuple[float, str]]:
    """Return (day, label) ticks in the largest calendar unit that has two boundaries on the axis."""
    for unit, date_format in _DATE_FORMATS.items():  # noqa: B007
        first, last = from_days(np.array([low, high])).astype(f"datetime64[{unit}]")
        if last - first >= 2:
            break
    timestamps = np.arange(first + 1, last + 1, math.ceil((last - first).astype(int) / max_ticks) or 1)
    return list(
        zip(as_days(timestamps).tolist(), pd.DatetimeIndex(timestamps).strftime(date_format), strict=True)
    )


def _format_tick(value: float, step: float) -> str:
    for threshold, suffix in ((1e6, "M"), (1e4, "k")):
        if threshold <= step * 10 < 1e10 and abs(value) >= threshold:
            unit = 1e6 if suffix == "M" else 1e3
            return format_number(value / unit, choose_significant_digits(value, step)) + suffix
    return format_number(value, choose_significant_digits(value, step))


@dataclass(frozen=True)
class Plot:
    """A plot is a pair of axes on `figure`, whose drawing methods take data coordinates.

    `box` is the region that it occupies, as (left, bottom, width, height) in figure positions.
    """

    figure: Figure
    x: Axis
    y: Axis
    box: tuple[float, float, float, float] = (0, 0, 1, 1)

    def _to_figure_x(self, values: ArrayLike) -> Array:
        return self.box[0] + self.box[2] * self.x.normalize(values)

    def _to_figure_y(self, values: ArrayLike) -> Array:
        positions = self.y.normalize(values)
        # The renderer clips only to the whole figure, so a subplot must clip its own marks.
        return self.box[1] + self.box[3] * (positions if self.box[3] == 1 else np.clip(positions, 0, 1))

    def draw_axes(self, max_x_ticks: int = 6, max_y_ticks: int = 6, title_anchor: str = "y title") -> Plot:
        """Draw the tick labels, grid lines and titles, and return the plot.

        If `max_y_ticks` is 0, the y axis has no ticks or grid lines.
        """
        figure = self.figure
        left, bottom, width, height = self.box
        self.draw_x_axis(max_x_ticks)
        if max_y_ticks:
            for position, text in self.y.compute_ticks(max_y_ticks):
                tick_y = bottom + height * position
                figure.add_mark("grid", left, tick_y, left + width, tick_y, "grid")
                figure.add_text(left, tick_y, text, "left of", layer="label")
        if self.x.title:
            figure.add_text(left + width / 2, bottom, self.x.title, "x title", layer="label")
        figure.add_text(left, bottom + height, self.y.title, title_anchor, layer="label")
        return self

    def draw_x_axis(self, max_ticks: int, max_characters: int = 70, can_overflow: bool = True) -> None:
        """Draw the x axis and its tick labels.

        `max_characters` is the axis's length in characters. If `can_overflow` is false, as it should be
        beside another plot, labels that would extend past an end are omitted, but one label always remains.
        """
        left, bottom, width, _ = self.box
        self.figure.add_mark("grid", left, bottom, left + width, bottom, "axis")
        ticks = self.x.compute_ticks(max_ticks, max_characters)
        if not can_overflow:
            fitting_ticks = [
                (position, text)
                for position, text in ticks
                if len(text) / 2 <= min(position, 1 - position) * max_characters + 1
            ]
            ticks = fitting_ticks or ticks[:1]
        for position, text in ticks:
            self.figure.add_text(left + width * position, bottom, text, "below", layer="label")

    def draw_line(self, x: ArrayLike, y: ArrayLike, style: str) -> None:
        """Draw a line through the points (`x`, `y`)."""
        self.figure.add_curve("line", style, self._to_figure_x(x), self._to_figure_y(y))

    def draw_band(self, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, style: str) -> None:
        """Fill the area between the curves `lower` and `upper`."""
        self.figure.add_curve(
            "band", style, self._to_figure_x(x), self._to_figure_y(lower), self._to_figure_y(upper)
        )

    def _to_visible_positions(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Return the figure positions of (`x`, `y`), with x set to NaN outside the figure."""
        figure_x, figure_y = self._to_figure_x(x), self._to_figure_y(y)
        is_inside = (np.abs(figure_x - 0.5) <= 0.501) & (np.abs(figure_y - 0.5) <= 0.501)
        if not is_inside.all():
            figure_x = np.where(is_inside, figure_x, np.nan)
        return figure_x, figure_y

    def draw_points(
        self, x: ArrayLike, y: ArrayLike, style: str, shape: ArrayLike = "", layer: str = "point"
    ) -> None:
        """Draw the points (`x`, `y`) that are inside the figure. `shape` overrides that of `style`."""
        self.figure.add_marks(layer, *self._to_visible_positions(x, y), style, shape)

    def draw_segments(self, x: Endpoints, y: Endpoints, style: str, layer: str = "rule") -> None:
        """Draw line segments, or rectangles if `layer` is "box", clipped to the figure."""
        corners = (
            self._to_figure_x(x[0]),
            self._to_figure_y(y[0]),
            self._to_figure_x(x[1]),
            self._to_figure_y(y[1]),
        )
        self.figure.add_marks(layer, *(np.clip(corner, 0, 1) for corner in corners), style)

    def draw_vertical_line(self, x: PerFrame, style: str, layer: str = "rule") -> None:
        """Draw a vertical line across the plot, in the frames where `x` is within the axis."""
        x = np.where((self.x.low <= x) & (x <= self.x.high), x, np.nan)
        self.draw_segments((x, x), (self.y.low, self.y.high), style, layer)

    def draw_horizontal_line(self, y: float, style: str = "ink", layer: str = "grid") -> None:
        """Draw a horizontal line across the plot, if `y` is within the axis."""
        if self.y.low <= y <= self.y.high:
            self.draw_segments((self.x.low, self.x.high), (y, y), style, layer)

    def draw_text(self, x: ArrayLike, y: ArrayLike, text: ArrayLike, anchor: str, style: str = "ink") -> None:
        """Draw `text` at the points (`x`, `y`) that are inside the figure."""
        self.figure.add_marks("text", *self._to_visible_positions(x, y), style, text, anchor)


def build_plot(title: str, x: Axis, y: Axis, *layers: str, legend: Sequence[tuple[str, str]] = ()) -> Plot:
    """Create a figure with a single plot, and draw its axes."""
    figure = Figure(title, ("grid", *layers, "label"), margins=PLOT_MARGINS, legend=legend)
    return Plot(figure, x, y).draw_axes()


def compute_subplot_boxes(
    plot_count: int, column_count: int, gap: tuple[float, float]
) -> list[tuple[float, float, float, float]]:
    """Return the `Plot.box` of each of `plot_count` subplots, row by row from the top left.

    `gap` is the horizontal and the vertical spacing, in figure positions.
    """
    column_count = min(column_count, plot_count)
    row_count = math.ceil(plot_count / column_count)
    width = (1 - gap[0] * (column_count - 1)) / column_count
    # The height stays below 1, which is how Plot recognises a subplot whose marks it must clip.
    height = (0.999 - gap[1] * (row_count - 1)) / row_count
    return [
        (
            i % column_count * (width + gap[0]),
            (row_count - 1 - i // column_count) * (height + gap[1]),
            width,
            height,
        )
        for i in range(plot_count)
    ]
