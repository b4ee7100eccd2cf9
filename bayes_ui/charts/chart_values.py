"""Charts and views share these array types, and the functions that format them as text.

Marks lie along an array's last axis. During a sweep of a control, values that vary also have a leading
axis of frames.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
# A per-frame value is a number or a string, or a column array with one entry per frame.
type PerFrame = Any


def format_elementwise(formatter: Callable[..., str], *values: Any) -> Any:
    """Apply `formatter` to each element of the broadcast `values`. Scalars give a single string."""
    with np.errstate(all="ignore"):
        return np.frompyfunc(formatter, len(values), 1)(*values)


def format_per_frame(formatter: Callable[..., Any], *rows: Array) -> PerFrame:
    """Apply `formatter` to each frame of `rows`, calling it only once for identical frames.

    Each of `rows` is 1-D if it is constant, or 2-D with one row per frame. The result is a column with one
    entry per frame, or a single value if all of `rows` are 1-D.
    """
    if all(row.ndim == 1 for row in rows):
        return formatter(*rows)
    frame_count = max(len(row) for row in rows if row.ndim == 2)
    per_frame_rows = (row if row.ndim == 2 else [row] * frame_count for row in rows)
    cache: dict[bytes, Any] = {}
    column = np.empty((frame_count, 1), dtype=object)
    for i, frame in enumerate(zip(*per_frame_rows, strict=True)):
        key = b"".join(part.tobytes() for part in frame)
        if key not in cache:
            cache[key] = formatter(*frame)
        column[i, 0] = cache[key]
    return column
