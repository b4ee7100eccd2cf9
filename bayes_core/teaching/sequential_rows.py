"""Adds a scenario's rows one at a time, for lessons on sequential updating."""

import numpy as np

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Regression
from bayes_core.errors import InputError
from bayes_core.interactive.partial_residual_plot import PartialResidualPlot
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import Source
from bayes_core.tunable_parameter import TunableParameter

# The limit is the plot's, so that every included row is drawn.
_MAX_ROWS = PartialResidualPlot.MAX_ROWS


def get_row_count_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the number of rows included, in a fixed pseudo-random order.

    The other rows are left out. At most 400 rows of a larger table are used. The minimum is the smallest
    count that gives the design matrix all of its columns.
    """
    data = scenario.regression
    order = data.row_indices[_compute_row_order(data)[:_MAX_ROWS]]
    source = scenario.source
    left_out = scenario.left_out
    if data.n > _MAX_ROWS:
        source = Source.of(scenario.table.iloc[order], f"{_MAX_ROWS} rows of {source.title}"[:1000])
        order = np.arange(_MAX_ROWS)
        left_out = ()
    lines = source.load().lines[order].tolist()

    def with_first_rows(base: Scenario, row_count: int) -> Scenario:
        return base.replace(source=source, left_out=sorted([*left_out, *lines[row_count:]]))

    def has_all_columns(row_count: int) -> bool:
        try:
            return with_first_rows(scenario, row_count).data.design.names == data.design.names
        except InputError:
            return False

    min_row_count = next(filter(has_all_columns, range(1, len(lines))), len(lines))

    def set_value(base: Scenario, row_count: float | None) -> Scenario:
        if row_count is None or not min_row_count <= row_count <= len(lines):
            raise InputError(f"The rows seen must number from {min_row_count} to {len(lines)}.")
        return with_first_rows(base, round(row_count))

    return TunableParameter("rows", len(lines), min_row_count, len(lines), set_value, is_log_scale=True)


def fork_scenario_from_frame(scenario: Scenario, frame: Scenario) -> Scenario:
    """Return a lesson's `frame` as an independent scenario, with the table of `scenario` and its own log.

    Raise InputError if the frame omits more rows than `left_out` can list.
    """
    if frame.source != scenario.source and not frame.source.example:
        data = scenario.regression
        unseen_indices = np.delete(data.row_indices, _compute_row_order(data)[: frame.data.n])
        if len(unseen_indices) + len(scenario.left_out) > limits.MAX_LISTED_LINES:
            raise InputError(
                f"This frame leaves out {len(unseen_indices):,} rows, and Explore can leave out at most "
                f"{limits.MAX_LISTED_LINES:,}. Open a step whose control is not the rows."
            )
        left_out = sorted([*scenario.left_out, *scenario.source.load().lines[unseen_indices].tolist()])
        frame = frame.replace(source=scenario.source, left_out=left_out)
    return frame.replace(log=scenario.log.replace(id="")) if frame.source == scenario.source else frame


def _compute_row_order(data: Regression) -> Array:
    """Return a fixed permutation that starts with one row of each level, so the design is complete early."""
    order = np.random.default_rng(3).permutation(data.n)
    is_first_of_level = np.zeros(data.n, dtype=bool)
    for name in data.design.levels:
        is_first_of_level[np.unique(data.variables[name, True][order], return_index=True)[1]] = True
    return np.concatenate([order[is_first_of_level], order[~is_first_of_level]])
