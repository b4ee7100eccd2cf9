"""A figure's frames are encoded in the format that web/modules/frame-renderer.js reads."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from bayes_ui.charts.figure import LAYER_FIELDS, POSITION_FIELDS, STATIC_LAYERS, Figure, make_hidden_mark

# Positions are multiplied by _POSITION_SCALE and sent as 16-bit integers. The minimum encodes NaN.
_POSITION_SCALE = 3200
_MISSING_POSITION = -(2**15)


def stack_frames(frames: Sequence[Figure]) -> Figure:
    """Combine single-frame figures into one figure with per-frame cells."""
    stacked = replace(frames[0], caption=np.array([frame.caption for frame in frames], dtype=object), rows={})
    for layer in stacked.layers:
        marks_by_frame = (frame.rows.get(layer, ()) for frame in frames)
        for mark_frames in zip_longest(*marks_by_frame, fillvalue=make_hidden_mark(layer)):
            cells = zip(*mark_frames, strict=True)
            stacked.add_mark(layer, *(cell[0] if len(set(cell)) == 1 else np.array(cell) for cell in cells))
    return stacked


def encode_frames(figure: Figure) -> dict[str, Any]:
    """Encode the non-static layers and the caption of `figure` for the browser.

    Each layer has these keys:

    - "rows" holds each mark's constant cells.
    - "places" holds the (row index, field) of each position that varies.
    - "tracks" holds those positions in every frame, as base64-encoded 16-bit integers.
    - "words" holds (row index, field, distinct strings, index per frame) for each string that varies.
    """
    layers = {
        layer: _encode_layer(LAYER_FIELDS[layer], figure.rows.get(layer) or [make_hidden_mark(layer)])
        for layer in figure.layers
        if layer not in STATIC_LAYERS
    }
    return {"layers": layers, "units": _POSITION_SCALE, "texts": to_text_list(figure.caption)}


def to_text_list(text: Any) -> list[str]:
    """Return `text` as a list of one string per frame, or of a single string if it is constant."""
    return [text] if isinstance(text, str) else list(np.array(text, dtype=object).ravel())


def _encode_layer(fields: Sequence[str], marks: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    rows, position_cells, tracks, text_cells = [], [], [], []
    for i, mark in enumerate(marks):
        row = {}
        for name, cell in zip(fields, mark, strict=True):
            if not isinstance(cell, np.ndarray):
                row[name] = cell
            elif name in POSITION_FIELDS:
                position_cells.append((i, name))
                tracks.append(cell)
            else:
                text_indices: dict[str, int] = {}
                codes = [text_indices.setdefault(text, len(text_indices)) for text in cell.tolist()]
                text_cells.append((i, name, list(text_indices), codes))
        rows.append(row)
    scaled_positions = np.clip(np.array(tracks), -10, 10) * _POSITION_SCALE
    positions = np.nan_to_num(scaled_positions, nan=_MISSING_POSITION).round().astype("<i2")
    return {
        "rows": rows,
        "places": position_cells,
        "tracks": base64.b64encode(positions.tobytes()),
        "words": text_cells,
    }
