"""Enumeration of the allowed models as the leaves of a binary tree, with one level per term.

A node holds the triangular (QR) factor of the undecided columns and the response, after the included columns
are projected out. Including the next term drops its rows from the factor, which needs no arithmetic.
Excluding it rotates its rows into the others. That only adds squares, so no precision is lost near
collinearity or near R² = 1. Most nodes have few undecided terms, so a model costs a few operations on
average. Nodes are processed in batches, along the last, contiguous axis of each array.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bayes_core.array_utils import Array, compute_r_factors
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.tolerances import MIN_PIVOT

NodeSelector = Array | slice

# A model is encoded in the bits of an int64.
MAX_FREE_TERMS = 62
# A batch of nodes is large enough to amortise Python's overhead, and small enough to stay in cache.
_MAX_BATCH_VALUES = 2**17
_MAX_LAPACK_NODES = 24


@dataclass(frozen=True)
class LeafBatch:
    """A batch of fully specified models, along the last axis of each array except `log_prior`.

    Bit i of `codes` is set if a model has free term i. `size` counts its free terms, and `q` its columns.
    `rss` has shape (factor, model). `offset` is the log determinant ratio, or −∞ for an unidentified model;
    None means zero. `log_prior` is indexed by size.
    """

    codes: Array
    size: Array
    q: Array
    rss: Array
    offset: Array | None
    evidence: MarginalLikelihood
    log_prior: Array

    @cached_property
    def log_weight(self) -> Array:
        """The log of each model's prior weight times its marginal likelihood."""
        log_weight = self.evidence.compute_score(self.rss, self.q)
        if self.offset is not None:
            log_weight += self.offset
        self.evidence.validate_nonzero_rss(self.rss, self.q, log_weight)
        if self.log_prior.any():
            log_weight += self.log_prior.take(self.size, mode="clip")
        return log_weight


class TreeVisitor[Summary](Protocol):
    """A reduction over the tree, which summarises the leaves and merges the summaries towards the root."""

    def visit_leaves(self, leaves: LeafBatch, /) -> Summary:
        """Return the summary of a batch of models."""
        ...

    def merge_children(
        self, level: int, children: Summary, allowed: NodeSelector, excluded_count: int, rows: list[Array]
    ) -> Summary:
        """Return the summary of a batch of nodes at `level`, from that of their children.

        The first `excluded_count` children, one per parent, exclude the term. The rest include it, and belong
        to the parents that `allowed` selects. `rows` are the term's rows of those parents' factors.
        """

    def join_batches(self, batches: list[Summary]) -> Summary:
        """Concatenate the summaries of consecutive batches of nodes."""
        ...


@dataclass(frozen=True)
class _NodeBatch:
    """A batch of nodes at one level of the tree.

    `rows[i]` is row i of the triangular factors from the diagonal onwards, with shape (entry, factor, node).
    `rss` is the square of the last diagonal entry. `q` counts the included free columns, and is None if every
    free term has one column. `codes` and `offset` are as in `LeafBatch`.
    """

    rows: list[Array]
    rss: Array
    codes: Array
    q: Array | None
    offset: Array | None

    def __getitem__(self, selector: NodeSelector) -> _NodeBatch:
        return _NodeBatch(
            [row[..., selector] for row in self.rows],
            self.rss[:, selector],
            self.codes[selector],
            None if self.q is None else self.q[selector],
            None if self.offset is None else self.offset[..., selector],
        )


def get_column_order(space: ModelSpace) -> Array:
    """Return the indices of the searched columns, in the order in which the tree decides them."""
    return np.concatenate([space.fixed_columns, *(space.columns[term] for term in space.free_terms)])


class TreeTraversal[Summary]:
    """A depth-first traversal of the tree in batches, which passes every allowed model to `visitor`.

    Level −1 includes the fixed columns, and level i decides free term i. `on_progress` receives the number of
    models visited so far.
    """

    def __init__(
        self,
        evidence: MarginalLikelihood,
        space: ModelSpace,
        visitor: TreeVisitor[Summary],
        on_progress: Callable[[int], None],
    ) -> None:
        self.evidence = evidence
        self.space = space
        self.visitor = visitor
        self.on_progress = on_progress
        self.widths = space.widths[space.free_terms].tolist()
        bits = 1 << np.arange(len(space.free_terms))
        self.parent_masks = (space.parents[np.ix_(space.free_terms, space.free_terms)] @ bits).tolist()
        self.visited_count = 0

    def run(self) -> Summary:
        """Traverse the tree, and return the visitor's summary of the root."""
        # Freeing a block this large raises glibc's mmap and trim thresholds (see mallopt). Otherwise each
        # batch incurs page faults again, which doubles the run time. The block is never written to.
        np.empty(30_000_000, dtype=np.uint8)
        evidence = self.evidence
        factors = evidence.r_factors[..., np.append(get_column_order(self.space), -1)]
        rows, rss = _unpack_factors(compute_r_factors(factors.reshape(-1, 1, *factors.shape[-2:])))
        q = np.zeros(1, dtype=np.int16) if any(width > 1 for width in self.widths) else None
        needs_offset = evidence.is_singular or len(factors) == 2
        offset = np.zeros((*factors.shape[1:-2], 1)) if needs_offset else None
        root = _NodeBatch(rows, rss, np.zeros(1, dtype=np.int64), q, offset)
        fixed_count = len(self.space.fixed_columns)
        start = _NodeBatch(rows[fixed_count:], rss, root.codes, q, self._compute_offset(root, fixed_count))
        return self.visitor.merge_children(
            -1, self._traverse_level(0, start), slice(None), 0, rows[:fixed_count]
        )

    def _traverse_level(self, level: int, nodes: _NodeBatch) -> Summary:
        if level == len(self.widths):
            return self.visitor.visit_leaves(self._build_leaves(nodes))
        node_count = len(nodes.codes)
        row_count = len(nodes.rows)
        value_count = node_count * nodes.rss.shape[0] * row_count * (row_count + 3) // 2
        if node_count > 1 and value_count > _MAX_BATCH_VALUES:
            halves = slice(node_count // 2), slice(node_count // 2, None)
            return self.visitor.join_batches([self._traverse_level(level, nodes[half]) for half in halves])
        width, parent_mask = self.widths[level], self.parent_masks[level]
        allowed = np.flatnonzero(nodes.codes & parent_mask == parent_mask) if parent_mask else slice(None)
        included = nodes[allowed] if parent_mask else nodes
        rows, rss = _build_child_factors(nodes, included, width)
        offset = self._compute_offset(included, width)
        children = _NodeBatch(
            rows,
            rss,
            np.concatenate([nodes.codes, included.codes | 1 << level]),
            None if nodes.q is None or included.q is None else np.concatenate([nodes.q, included.q + width]),
            None if nodes.offset is None or offset is None else np.concatenate([nodes.offset, offset], -1),
        )
        return self.visitor.merge_children(
            level, self._traverse_level(level + 1, children), allowed, node_count, included.rows[:width]
        )

    def _compute_offset(self, nodes: _NodeBatch, width: int) -> Array | None:
        """Return the offsets after including the next `width` columns, with −∞ where one is redundant."""
        offset = nodes.offset
        if offset is None:
            return None
        for row in nodes.rows[:width]:
            pivots = self._reshape_by_factor(row[0])
            if len(pivots) == 2:
                offset = offset + np.log(np.abs(pivots[1] / pivots[0]))
            else:
                offset = np.where(np.abs(pivots[0]) > self.evidence.min_pivot, offset, -np.inf)
        return offset

    def _build_leaves(self, nodes: _NodeBatch) -> LeafBatch:
        size = np.bitwise_count(nodes.codes).astype(np.intp)
        q = size if nodes.q is None else nodes.q.astype(np.intp)
        if len(self.space.fixed_columns):
            q = q + len(self.space.fixed_columns)
        offset = nodes.offset
        if self.evidence.is_singular and offset is not None:
            offset = np.where(q > self.evidence.max_columns, -np.inf, offset)
        self.visited_count += len(size)
        self.on_progress(self.visited_count)
        return LeafBatch(
            nodes.codes,
            size,
            q,
            self._reshape_by_factor(nodes.rss),
            offset,
            self.evidence,
            self.space.log_prior,
        )

    def _reshape_by_factor(self, values: Array) -> Array:
        """Restore the factor and frame axes, which the traversal flattens into one."""
        return values.reshape(*self.evidence.r_factors.shape[:-2], -1)


def _unpack_factors(factors: Array) -> tuple[list[Array], Array]:
    """Convert square factors (factor, node, row, column) to the `rows` and `rss` of a `_NodeBatch`."""
    diagonal = np.einsum("...ii->...i", factors)[..., :-1]
    # Rotations only increase a pivot, so this lower bound is enough to prevent division by zero.
    diagonal[np.abs(diagonal) < MIN_PIVOT] = MIN_PIVOT
    entries = factors.transpose(2, 3, 0, 1)
    return [entries[i, i:] for i in range(len(entries) - 1)], entries[-1, -1] ** 2


def _build_child_factors(nodes: _NodeBatch, included: _NodeBatch, width: int) -> tuple[list[Array], Array]:
    """Return the `rows` and `rss` of the children that decide the next `width` columns.

    The children of `nodes` that exclude those columns come first, then those of `included` that include them.
    """
    factor_count, node_count = nodes.rss.shape
    child_count = node_count + len(included.codes)
    rows = [np.empty((len(row), factor_count, child_count)) for row in nodes.rows[width:]]
    rss = np.empty((factor_count, child_count))
    for out, row in zip(rows, included.rows[width:], strict=True):
        out[..., node_count:] = row
    rss[:, node_count:] = included.rss
    excluded_rows = [out[..., :node_count] for out in rows]
    excluded_rss = rss[:, :node_count]
    if node_count * factor_count > _MAX_LAPACK_NODES * width or not rows:
        _drop_columns_givens(nodes, width, excluded_rows, excluded_rss)
    else:
        _drop_columns_lapack(nodes, width, excluded_rows, excluded_rss)
    return rows, rss


def _drop_columns_givens(nodes: _NodeBatch, width: int, out: list[Array], out_rss: Array) -> None:
    """Delete the first `width` columns by Givens rotations, vectorised over nodes, into `out`."""
    rows, rss = nodes.rows[width:], nodes.rss
    for i, dropped in enumerate(nodes.rows[:width]):
        pending_row = dropped[width - i :]
        for row, out_row in zip(rows, out, strict=True):
            norm = row[0] * row[0]
            norm += pending_row[0] * pending_row[0]
            np.sqrt(norm, out=norm)
            cos, sin = row[0] / norm, pending_row[0] / norm
            remainder = cos * pending_row[1:]
            remainder -= sin * row[1:]
            np.multiply(cos, row[1:], out=out_row[1:])
            out_row[1:] += sin * pending_row[1:]
            out_row[0], pending_row = norm, remainder
        np.add(rss, pending_row[0] * pending_row[0], out=out_rss)
        rows, rss = out, out_rss


def _drop_columns_lapack(nodes: _NodeBatch, width: int, out: list[Array], out_rss: Array) -> None:
    """Delete the first `width` columns by LAPACK's QR, which is faster for a few large factors."""
    size = len(nodes.rows) + 1
    entries = np.zeros((size, size, *nodes.rss.shape))
    for i, row in enumerate(nodes.rows):
        entries[i, i:] = row
    entries[-1, -1] = np.sqrt(nodes.rss)
    rows, out_rss[:] = _unpack_factors(compute_r_factors(entries[:, width:].transpose(2, 3, 0, 1)))
    for out_row, row in zip(out, rows, strict=True):
        out_row[:] = row
