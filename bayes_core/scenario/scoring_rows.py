"""Selection of the test rows on which both a scenario's fit and its pinned fit are scored."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_core.errors import InputError
from bayes_core.findings import Finding, HasFindings
from bayes_core.scenario.derived_data import ScenarioWithData
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.secondary_tables import match_table


@dataclass(frozen=True)
class ScoringRows(HasFindings):
    """The test rows that are scored.

    Attributes
    ----------
    table : DataFrame
        The rows to score.
    outside_count : int
        The number of the file's rows that are outside either fit's filters.
    findings : tuple of Finding
        The findings on excluded rows, and on filters that could not be applied.
    """

    table: pd.DataFrame
    outside_count: int
    findings: tuple[Finding, ...]


def select_scoring_rows(scenario: ScenarioWithData, source: Source) -> ScoringRows:
    """Return the rows of `source` that both fits can predict, less any that `filter_test_rows` excludes."""
    table = match_table(scenario, source)
    findings = []
    is_inside = np.ones(len(table), dtype=bool)
    filters = [*scenario.filters, *(scenario.pinned.filters if scenario.pinned else ())]
    # A filter with no condition formats as an empty string, and is skipped.
    for row_filter in dict.fromkeys(filter(str, filters)):
        try:
            is_inside &= row_filter.compute_mask(table[row_filter.column])
        except KeyError, InputError:
            findings.append(Finding.from_values("test rows unfiltered", [row_filter.column]))
    if outside_count := int((~is_inside).sum()):
        values = {"count": outside_count, "total": len(table), "is_excluded": scenario.filter_test_rows}
        findings.append(Finding.from_values("test rows outside", **values))
    if scenario.filter_test_rows:
        table = table[is_inside]
    if scenario.pinned:
        with suppress(InputError):  # A pinned fit that does not suit the data is not scored.
            is_complete = [
                _find_complete_rows(candidate, table) for candidate in (scenario, scenario.as_pinned())
            ]
            if (is_unshared := is_complete[0] != is_complete[1]).any():
                findings.append(Finding.from_values("test rows unshared", count=int(is_unshared.sum())))
                table = table[~is_unshared]
    return ScoringRows(table.reset_index(drop=True), outside_count, tuple(findings))


def _find_complete_rows(scenario: ScenarioWithData, table: pd.DataFrame) -> pd.Series:
    is_complete = table.filter(scenario.data.design.predictors).notna().all(axis=1)
    if scenario.weights in table:
        is_complete &= table[scenario.weights].notna() & (table[scenario.weights] != 0)
    return is_complete
