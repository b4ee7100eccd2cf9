"""These views show how a data file was read, as sentences and as an excerpt of its rows."""

from html import escape

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    FileExcerpt,
    ReadIssue,
    ReadResult,
    RowRole,
    as_days,
    format_interval,
    format_level,
    format_list,
    infer_column_type,
)

_MAX_COLUMNS = 60
_CONTEXT_LINE_COUNT = 3
_BIN_COUNT = 12


def collect_read_notes(scenario: bc.Scenario) -> list[str]:
    """Return notes on what was excluded from the scenario's file, followed by those on what was converted."""
    issues = scenario.overview.issues if scenario.source.rows else []
    reportable = [issue for issue in issues if not issue.is_routine and not issue.is_unresolved]
    return [str(issue) for issue in sorted(reportable, key=lambda issue: not issue.is_auto_exclusion)]


def build_excerpt_html(reading: ReadResult, focus: ReadIssue | None = None) -> str:
    """Render the file's rows as HTML, with excluded ones struck through.

    If the issue `focus` has line numbers, only the header and the rows near those lines are shown.
    """
    excerpt = reading.excerpt
    if excerpt is None:
        return ""
    rows = {line: (role, cells) for line, role, cells in excerpt.rows}
    issues = [*reading.report.questions, *filter(None, [focus])]
    issue_lines = [line for issue in issues[:10] for line in issue.lines[:5]]
    rows = _get_table_rows(reading, excerpt, issue_lines) | rows
    if focus and focus.lines:
        context_lines = {
            line + offset
            for line in focus.lines[:5]
            for offset in range(-_CONTEXT_LINE_COUNT, _CONTEXT_LINE_COUNT + 1)
        }
        rows = {line: row for line, row in rows.items() if line in context_lines or row[0] == "header"}
    flagged_cells = {(line, issue.column) for issue in issues for line in issue.lines}
    names = excerpt.column_names[:_MAX_COLUMNS]
    body = []
    previous_line = 0
    for line, (role, cells) in sorted(rows.items()):
        if line > previous_line + 1:
            body.append(f'<tr><th>⋮</th><td colspan="{len(names)}"></td></tr>')
        previous_line = line
        cell_attributes = [
            (' class="doubted"' if flagged_cells & {(line, name), (line, "")} else "") for name in names
        ]
        if role == "left out" and not any(cells[1:]):
            cells_html = f'<td colspan="{len(names)}">{escape(cells[0])}</td>'
        else:
            cells_html = "".join(
                f"<td{attribute}>{escape(cell)}</td>"
                for attribute, cell in zip(cell_attributes, cells, strict=False)
            )
        row_attributes = (
            "" if role == "data" else f' class="{role.replace(" ", "-")}" title="{role.capitalize()}"'
        )
        body.append(f'<tr{row_attributes}><th scope="row">{line}</th>{cells_html}</tr>')
    caption = (
        f"<caption>The first {_MAX_COLUMNS} columns.</caption>"
        if len(excerpt.column_names) > _MAX_COLUMNS
        else ""
    )
    return (
        f'<div class="numbers file" tabindex="0"><table>{caption}<tbody>{"".join(body)}</tbody></table></div>'
    )


def _get_table_rows(
    reading: ReadResult, excerpt: FileExcerpt, lines: list[int]
) -> dict[int, tuple[RowRole, list[str]]]:
    """Return the table's rows at `lines`, which `excerpt` may lack.

    A column with an unresolved issue has not been converted, so it still has the file's text.
    """
    if not lines or reading.table.empty:
        return {}
    table = reading.table
    all_lines = reading.report.get_line_numbers(len(reading.table))
    rows: dict[int, tuple[RowRole, list[str]]] = {}
    for row_index in np.flatnonzero(np.isin(all_lines, lines)):
        values = table.iloc[row_index].dropna()
        rows[int(all_lines[row_index])] = (
            "data",
            [format_level(values.get(name, "")) for name in excerpt.column_names],
        )
    return rows


def compute_histogram(column: pd.Series) -> tuple[list[int], str]:
    """Return the counts of a small histogram and their description. For text, count the commonest labels."""
    kind = infer_column_type(column)
    if kind == "text":
        counts = column.value_counts()
        return counts[:_BIN_COUNT].tolist(), format_list(
            f"{label} ({count:,})" for label, count in counts[:_BIN_COUNT].items()
        )
    values = as_days(column) if kind == "date" else column.to_numpy()
    values = values[np.abs(values) < 1e300]
    if not len(values):
        return [], ""
    low, high = values.min(), values.max()
    bins = np.minimum((values - low) / (high - low or 1) * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    range_text = (
        f"{format_level(column.min())} to {format_level(column.max())}"
        if kind == "date"
        else format_interval(low, high)
    )
    return np.bincount(bins, minlength=_BIN_COUNT).tolist(), f"From {range_text}"
