"""These functions shorten, wrap and space a chart's labels so that they stay distinguishable."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from bayes_ui.charts.chart_values import Array

# This many characters fit on a line above a bar in the narrowest chart.
MAX_LINE_LENGTH = 40
_WORD_PATTERN = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+|.", re.DOTALL)


def abbreviate_names(names: Iterable[object], max_length: int) -> list[str]:
    """Shorten `names` to at most `max_length` characters each, keeping them distinct.

    The words that the most names share are elided first. Names that still collide get a numeric suffix.
    """
    full_names = list(map(str, names))
    if max(map(len, full_names), default=0) <= max_length:
        return full_names
    word_counts = Counter(word for name in full_names for word in set(_WORD_PATTERN.findall(name)))
    short_names = [_elide_common_words(name, word_counts, max_length) for name in full_names]
    name_counts = Counter(short_names)
    return [
        name if name_counts[name] == 1 else f"{_truncate_middle(name, max_length - len(str(i)) - 2)} #{i}"
        for i, name in enumerate(short_names, 1)
    ]


def _elide_common_words(name: str, word_counts: Counter[str], max_length: int) -> str:
    words = _WORD_PATTERN.findall(name)
    for min_count in sorted({word_counts[word] for word in words if word_counts[word] > 1}, reverse=True):
        if len(name) > max_length:
            tokens = (
                "…" if word_counts[word] >= min_count and word.isalpha() and len(word) > 1 else word
                for word in words
            )
            name = re.sub(r"[\s_.]*…(?:[\s_.]*…)*[\s_.]*", "…", "".join(tokens))
    return _truncate_middle(name, max_length)


def _truncate_middle(name: str, max_length: int) -> str:
    """Replace the middle of a long `name` with an ellipsis, since names tend to differ at their ends."""
    if len(name) <= max_length:
        return name
    head_length = max_length // 2
    tail_length = max_length - head_length - 1
    return f"{name[:head_length]}…{name[-tail_length:]}"


def wrap_parts(parts: Sequence[str]) -> list[str]:
    """Join `parts` into lines of at most `MAX_LINE_LENGTH` characters, without splitting any part."""
    lines = [parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) < MAX_LINE_LENGTH:
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return lines


def separate_positions(positions: Array, min_gap: float) -> Array:
    """Move the ascending `positions` as little as possible, to be `min_gap` or more apart within [0, 1]."""
    from scipy.optimize import isotonic_regression  # The import is slow, and few charts need it.

    offsets = min_gap * np.arange(len(positions))
    return np.asarray(np.clip(isotonic_regression(positions - offsets).x, 0, 1 - offsets[-1]) + offsets)
