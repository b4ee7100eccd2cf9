"""A figure collects marks in layers, and builds their Vega-Lite spec with Altair.

Marks are rows with fixed field names and positions from 0 to 1, and axes are drawn as marks too. The spec
is therefore independent of the data: it is built once, and a drag never makes the browser re-embed a chart.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import altair as alt
import numpy as np
import pyarrow as pa

from bayes_ui.charts.chart_values import Array, PerFrame
from bayes_ui.charts.styles import ANCHORS, INK, STYLES

EM_PIXELS = 13.0

LAYER_FIELDS = {
    "grid": ("x", "y", "x2", "y2", "style"),
    "band": ("x", "y", "y2", "style", "series"),
    "box": ("x", "y", "x2", "y2", "style"),
    "dots": ("x", "y", "style", "shape"),
    "line": ("x", "y", "style", "series"),
    "rule": ("x", "y", "x2", "y2", "style"),
    "point": ("x", "y", "style", "shape"),
    "label": ("x", "y", "style", "text", "anchor"),
    "text": ("x", "y", "style", "text", "anchor"),
    "legend": ("x", "y", "style", "text", "anchor", "shape"),
}
POSITION_FIELDS = ("x", "y", "x2", "y2")
# These layers are the same in every frame.
STATIC_LAYERS = ("grid", "dots", "label", "legend")
_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ARROW_TYPES = dict.fromkeys(POSITION_FIELDS, pa.float32())


def make_hidden_mark(layer: str) -> tuple[Any, ...]:
    """Return a placeholder mark for `layer`, which is invisible because its positions are NaN."""
    defaults = dict.fromkeys(POSITION_FIELDS, math.nan) | {"style": "ink", "anchor": "centre"}
    return tuple(defaults.get(name, "") for name in LAYER_FIELDS[layer])


@dataclass
class Figure:
    """A figure holds the marks of one chart, in one frame or several.

    `rows` maps each layer to its marks, which are tuples of that layer's `LAYER_FIELDS`. Each cell is a
    scalar, or an array with one value per frame. `margins` is (top, right, bottom, left) in ems, and `legend`
    holds (style, label) pairs.
    """

    title: str
    layers: tuple[str, ...]
    height: int = 440
    margins: tuple[float, float, float, float] = (0.4, 0.8, 0.3, 0.8)
    legend: Sequence[tuple[str, str]] = ()
    caption: PerFrame = ""
    rows: dict[str, list[tuple[Any, ...]]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The figure's id on a page is its title, less characters that HTML sanitising could alter."""
        return " ".join(re.findall(r"[\w,'’]+", self.title))

    def add_mark(self, layer: str, *row: Any) -> None:
        """Add one mark to `layer`, with its cells in the order of `LAYER_FIELDS`."""
        self.rows.setdefault(layer, []).append(row)

    def add_text(
        self, x: float, y: float, text: str, anchor: str, style: str = "ink", layer: str = "text"
    ) -> None:
        """Add one text mark. `anchor` is a key of `ANCHORS`, and `style` a key of `STYLES`."""
        self.add_mark(layer, x, y, style, text, anchor)

    def add_marks(self, layer: str, *columns: Any) -> None:
        """Add several marks to `layer`, from a scalar or an array in `columns` for each field.

        A mark is hidden in each frame where one of its positions is NaN, and omitted if it is always hidden.
        """
        position_count = sum(name in POSITION_FIELDS for name in LAYER_FIELDS[layer])
        is_missing = np.isnan(np.atleast_1d(sum(columns[:position_count])))
        is_visible = ~is_missing if is_missing.ndim == 1 else ~is_missing.all(axis=0)
        if not is_visible.any():
            return
        if is_missing[..., is_visible].any():
            columns = np.where(is_missing, np.nan, columns[0]), *columns[1:]
        cells = (_split_by_mark(column, is_visible) for column in columns)
        self.rows.setdefault(layer, []).extend(zip(*cells, strict=True))

    def add_curve(self, layer: str, style: str, *positions: Array) -> None:
        """Add a line through `positions` (x, y), or a band between `positions` (x, y, y2)."""
        series = str(len(self.rows.get(layer, ())))
        self.add_marks(layer, *(np.clip(position, -9, 10) for position in positions), style, series)

    def get_frame(self, frame_index: int) -> Figure:
        """Return a figure that holds only the frame at `frame_index`."""
        rows = {
            layer: [
                tuple(cell.item(frame_index) if isinstance(cell, np.ndarray) else cell for cell in row)
                for row in rows
            ]
            for layer, rows in self.rows.items()
        }
        caption = self.caption if isinstance(self.caption, str) else self.caption.item(frame_index)
        return replace(self, rows=rows, caption=caption)

    def _build_legend_rows(self) -> list[tuple[Any, ...]]:
        rows = []
        x = 1.2 - self.margins[3]
        for style, name in self.legend:
            shape = "square" if "wide" in style else ""
            rows.append((x, -self.margins[0] - 0.9, style, name, "right of", shape))
            x += 2.2 + 0.44 * len(name)
        return rows

    def compute_padding(self, em: float = EM_PIXELS) -> dict[str, int]:
        """Return the padding on each side of the plotting area in pixels, at `em` pixels per em."""
        top, right, bottom, left = (round(em * margin) for margin in self.margins)
        if self.legend:
            top += round(1.7 * em)
        return {"top": top, "right": right, "bottom": bottom, "left": left}

    def build_spec(
        self, em: float = EM_PIXELS, height: int | None = None, run_id: str = ""
    ) -> dict[str, Any]:
        """Build the Vega-Lite spec, with its datasets as Arrow tables.

        Streamlit replaces only the datasets that differ from those it last sent, and appends to an empty one.
        So that a rerun always overwrites what a drag has drawn, each non-static layer has `run_id` in its
        metadata and at least one row.
        """
        datasets = {}
        layers = (*self.layers, "legend") if self.legend else self.layers
        for layer in layers:
            if layer == "legend":
                rows = self._build_legend_rows()
            else:
                rows = self.rows.get(layer) or [make_hidden_mark(layer)]
            columns = zip(LAYER_FIELDS[layer], zip(*rows, strict=True), strict=True)
            arrays = [pa.array(cells, _ARROW_TYPES.get(name, pa.string())) for name, cells in columns]
            metadata = None if layer in STATIC_LAYERS else {"edition": run_id}
            datasets[layer] = pa.Table.from_arrays(arrays, LAYER_FIELDS[layer], metadata=metadata)
        template = _build_spec_template(layers)
        return template | {
            "params": [{"name": "em", "value": em}, *template["params"]],
            "padding": self.compute_padding(em),
            "height": height or self.height,
            "datasets": datasets,
        }

    def build_json_spec(self, height: int | None = None) -> dict[str, Any]:
        """Build the Vega-Lite spec, with its datasets as JSON-serialisable lists."""
        spec = self.build_spec(height=height)
        return spec | {
            "datasets": {name: _sanitize_rows(rows.to_pylist()) for name, rows in spec["datasets"].items()}
        }


def _sanitize_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop hidden marks, and replace characters that XML forbids, on which the renderer would fail."""
    visible_rows = (row for row in rows if not math.isnan(row["x"]))
    return [
        row | {"text": _INVALID_XML_CHARACTERS.sub(" ", row["text"])} if "text" in row else row
        for row in visible_rows
    ]


def _split_by_mark(column: Any, is_visible: Array) -> list[Any]:
    """Return the cell of each visible mark: a scalar, or a per-frame array if `column` varies by frame."""
    column = np.asarray(column)
    if column.ndim == 2 and (column == column[0]).all():
        column = column[0]
    if column.size == 1:
        return [column.item()] * int(is_visible.sum())
    column = np.broadcast_to(column, (*column.shape[:-1], len(is_visible)))[..., is_visible]
    return list(column.T if column.ndim == 2 else column.tolist())


def _build_expression(text: str) -> dict[str, str]:
    """Return a Vega expression, with `style.` and `anchor.` in `text` expanded to look-ups for the mark."""
    return {
        "expr": text.replace("style.", "styles[datum.style].").replace("anchor.", "anchors[datum.anchor].")
    }


def _build_mark_definition(layer: str) -> Any:
    colour = _build_expression("style.colour")
    stroke_width = _build_expression("style.width * em / 13")
    # A mark-level opacity below 1 would make the browser composite each mark separately.
    opacity = {"opacity": 1, "fillOpacity": _build_expression("style.solid")}
    if layer in ("label", "text"):
        alignment = {name: _build_expression(f"anchor.{name}") for name in ("align", "baseline")}
        text_expressions = {"dx": "anchor.dx * em", "dy": "anchor.dy * em", "fontSize": "anchor.size * em"}
        text_expressions |= {"fontWeight": "anchor.weight", "limit": "anchor.limit * width"}
        return (
            {"type": "text", "fill": colour}
            | alignment
            | {name: _build_expression(text) for name, text in text_expressions.items()}
        )
    if layer in ("dots", "point"):
        shape = {
            "shape": _build_expression("datum.shape || style.shape"),
            "size": _build_expression("style.size * em * em * 0.42"),
        }
        return {"type": "point", "filled": True, "fill": colour} | shape | opacity
    if layer == "band":
        return {
            "type": "area",
            "fill": colour,
            "opacity": 1,
            "fillOpacity": _build_expression("style.wash"),
            "clip": True,
        }
    if layer == "box":
        return {"type": "rect", "fill": colour} | opacity
    line = {"stroke": colour, "strokeWidth": stroke_width, "strokeOpacity": _build_expression("style.solid")}
    if layer == "rule":
        return {"type": "rule", "strokeDash": _build_expression("style.ruled")} | line
    return {
        "type": "rule" if layer == "grid" else "line",
        "strokeDash": _build_expression("style.dash"),
        "clip": layer == "line",
    } | line


@cache
def _build_spec_template(layers: tuple[str, ...]) -> dict[str, Any]:
    position = {
        "type": "quantitative",
        "axis": None,
        "scale": {"domain": [0, 1], "nice": False},
        "stack": None,
    }
    channels: dict[str, Any] = {
        "x": {"field": "x", **position},
        "y": {"field": "y", **position},
        "x2": {"field": "x2"},
        "y2": {"field": "y2"},
        "series": {"field": "series", "type": "nominal"},
        "text": {"field": "text", "type": "nominal"},
    }
    with alt.utils.schemapi.debug_mode(False):
        charts = []
        for layer in layers:
            if layer == "legend":
                charts += _build_legend_charts()
                continue
            encoding = {
                "detail" if name == "series" else name: channels[name]
                for name in LAYER_FIELDS[layer]
                if name in channels
            }
            charts.append(
                alt.Chart(
                    alt.NamedData(layer),
                    encoding=alt.FacetedEncoding(**encoding),
                    mark=_build_mark_definition(layer),
                )
            )
        # Each table is one expression string, which is faster to serialise per rerun than nested values.
        lookup_tables = {"styles": STYLES, "anchors": ANCHORS}
        params = [
            alt.VariableParameter(name, expr=json.dumps(table)) for name, table in lookup_tables.items()
        ]
        config = {"mark": {"tooltip": None, "aria": False}, "view": {"stroke": None}}
        autosize = {"type": "none", "contains": "padding"}
        layer_chart = alt.LayerChart(layer=charts, params=params, config=config, autosize=autosize)
        spec: dict[str, Any] = layer_chart.to_dict(validate=False)
    return spec


def _build_legend_charts() -> list[alt.Chart]:
    """Build the swatch and label layers, whose positions are in ems from the plot's top left corner."""
    position = {"x": _build_expression("datum.x * em"), "y": _build_expression("datum.y * em")}
    swatch = (
        _build_mark_definition("point")
        | position
        | {"fillOpacity": _build_expression("datum.shape ? 0.3 : 1")}
    )
    label = (
        _build_mark_definition("text")
        | position
        | {"dx": _build_expression("0.7 * em"), "limit": 0, "fill": INK}
    )
    data = alt.NamedData("legend")
    return [
        alt.Chart(data, mark=swatch),
        alt.Chart(data, encoding=alt.FacetedEncoding(text={"field": "text", "type": "nominal"}), mark=label),
    ]
