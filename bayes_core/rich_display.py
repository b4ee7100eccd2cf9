"""Text and HTML representations of results, for the Python prompt and for notebooks."""

from html import escape

import pandas as pd

# A block is a paragraph or a table.
type Block = str | pd.DataFrame

_MAX_ROWS = 60


class ReprMixin:
    """A mixin that renders the blocks from `_build_repr_blocks` as plain text and as escaped HTML."""

    def _build_repr_blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(
            block if isinstance(block, str) else block.to_string(max_rows=_MAX_ROWS)
            for block in self._build_repr_blocks()
        )

    __str__ = __repr__

    def _repr_html_(self) -> str:
        parts = (
            f"<p>{escape(block)}</p>" if isinstance(block, str) else block.to_html(max_rows=_MAX_ROWS)
            for block in self._build_repr_blocks()
        )
        # These classes keep MathJax from reading text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
