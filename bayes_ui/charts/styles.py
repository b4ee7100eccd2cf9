"""These mark styles and text anchors are legible in both themes and without colour vision."""

from typing import Any

# app.css turns this grey into the theme's text colour; exported charts keep it.
INK = "#6f7480"
ORANGE, BLUE, GREY, GREEN, PINK = "#d98200", "#2f80d8", "#8a9099", "#1a9e77", "#cc6ba0"
PALETTE = (BLUE, ORANGE, GREEN, PINK, "#56b4e9", "#d55e00", "#9a7bd1", "#a6a000")

EXPERT_STYLES = [f"expert {i}" for i in range(6)]
_SHAPES = ("circle", "square", "triangle-up", "cross", "triangle-down", "circle")

# This SVG path draws the cap at the end of a range.
CAP_SHAPE = "M-1,-0.22H1V0.22H-1Z"


def _build_style(colour: str, shape: str = "circle", width: float = 2, **overrides: Any) -> dict[str, Any]:
    """Return an entry of `STYLES`.

    "width" and "size" scale with the font size. "wash" is the opacity of bands, and "solid" that of other
    shapes. "dash" is the dash pattern of lines, and "ruled" that of rules.
    """
    return {
        "colour": colour,
        "shape": shape,
        "width": width,
        "dash": [],
        "ruled": [],
        "size": 1,
        "wash": 0.16,
        "solid": 1,
    } | overrides


STYLES = {
    "prior": _build_style(ORANGE, "diamond", dash=[6, 3], size=1.4, wash=0.11),
    "data": _build_style(GREY, "square", dash=[2, 2]),
    "posterior": _build_style(BLUE, width=3, wash=0.22, size=1.2),
    "prior wide": _build_style(ORANGE, width=1, wash=0.09),
    "posterior wide": _build_style(BLUE, width=1.2, wash=0.09),
    "second": _build_style(GREEN, "triangle-up", width=3),
    "third": _build_style(PINK, "cross", width=3),
    "rows": _build_style(GREY, "square", size=0.6, solid=0.85),
    "prior box": _build_style(ORANGE, solid=0.3),
    "posterior box": _build_style(BLUE, solid=0.45),
    "few rows": _build_style(GREY, size=0.95, solid=0.9),
    "many rows": _build_style(GREY, size=0.4, solid=0.6),
    "guess": _build_style(ORANGE, "diamond", size=7),
    "slope": _build_style(ORANGE, width=4, size=1.5),
    "range end": _build_style(ORANGE, size=2.4),
    "observed": _build_style(GREY, "square", width=3.5),
    "replica": _build_style(BLUE, width=1, solid=0.25),
    "outside": _build_style(GREY, width=1, solid=0.13),
    "ink": _build_style(INK, width=1.2, dash=[4, 3], ruled=[4, 3]),
    "on colour": _build_style("#ffffff"),
    "grid": _build_style(GREY, width=1, solid=0.22),
    "axis": _build_style(GREY, width=1, solid=0.6),
    **{
        name: _build_style(colour, shape, size=1.3)
        for name, colour, shape in zip(EXPERT_STYLES, PALETTE[2:], _SHAPES, strict=True)
    },
    **{f"line {i}": _build_style(colour, dash=[5, 2] if i % 2 else []) for i, colour in enumerate(PALETTE)},
}


def _build_anchor(
    align: str, baseline: str, dx: float = 0, dy: float = 0, **overrides: Any
) -> dict[str, Any]:
    """Return an entry of `ANCHORS`.

    `dx` and `dy` are in ems. "limit" is the fraction of the chart's width at which the text is truncated.
    """
    defaults = {"size": 1, "weight": 400, "limit": 1, "angle": 0}
    return {"align": align, "baseline": baseline, "dx": dx, "dy": dy} | defaults | overrides


ANCHORS = {
    "name": _build_anchor("left", "bottom", dy=-0.15, weight=600, limit=0.48),
    "long name": _build_anchor("left", "bottom", dy=-0.15, weight=600, limit=0.68),
    "chance": _build_anchor("left", "middle", dx=0.9, weight=600),
    "over chance": _build_anchor("left", "bottom", dx=0.9, dy=-0.15, size=0.87),
    "label": _build_anchor("left", "bottom", dy=-0.2, limit=0.82),
    "upper label": _build_anchor("left", "bottom", dy=-1.3),
    "value": _build_anchor("right", "bottom", dy=-0.15),
    "below": _build_anchor("center", "top", dy=0.3, size=0.87, limit=0.3),
    "left of": _build_anchor("right", "middle", dx=-0.4, size=0.87, limit=0),
    "right of": _build_anchor("left", "middle", dx=0.4, size=0.87, limit=0.6),
    "heading": _build_anchor("center", "bottom", dy=-0.2, weight=600),
    "above": _build_anchor("center", "bottom", dy=-0.45, size=0.87),
    "above left": _build_anchor("left", "bottom", dy=-0.3, size=0.87),
    "above right": _build_anchor("right", "bottom", dy=-0.3, size=0.87),
    "centre": _build_anchor("center", "middle", size=0.87),
    "x title": _build_anchor("center", "top", dy=1.6),
    "y title left": _build_anchor("left", "bottom", weight=600),
    "high y title": _build_anchor("left", "bottom", dx=-3.3, dy=-1.4, weight=600),
    "high note": _build_anchor("right", "bottom", dy=-1.6, size=0.87, limit=0.6),
    "y title": _build_anchor("left", "bottom", dx=-2.5, dy=-0.6, weight=600),
}
