"""Shows how each column was read, with controls to change its reading options."""

import re
from collections.abc import Callable
from typing import Any

import bayes_core as bc
from bayes_core.app_api import TableOverview
from bayes_ui.layout import file_upload, reading_prompts
from bayes_ui.session.browser_tab import get_session
from bayes_ui.views import reading_views
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Change, Group, Row, Widget

_PAGE_SIZE = 20
_COLUMN_TYPES = ("number", "text", "date")
_DECIMAL_MARK_LABELS = {".": "1.5", ",": "1,5"}
_DATE_ORDER_LABELS = {"day": "day first", "month": "month first"}


def render_columns(scenario: bc.Scenario, overview: TableOverview) -> None:
    """Render one page of columns with their types, missing counts, histograms and reading options."""
    page_indices, pager = toolkit.paginate("column page", "Columns", len(overview.column_types), _PAGE_SIZE)
    names = list(overview.column_types)[page_indices.start : page_indices.stop]

    def compute_histograms() -> dict[str, tuple[list[int], str]]:
        read_result = None if scenario.is_blind else overview.read_result
        if not read_result:
            return {}
        return {name: reading_views.compute_histogram(read_result.table[name]) for name in names}

    histograms = get_session().memoize("histograms", (overview, page_indices), compute_histograms)
    rows = [
        _build_column_row(scenario, overview, f"column {j}", name, *histograms.get(name, ([], "")))
        for j, name in zip(page_indices, names, strict=True)
    ]
    toolkit.render_panel("columns", Group(rows, "table columns"), Group([Row(pager)] if pager else []))


def _build_column_row(
    scenario: bc.Scenario,
    overview: TableOverview,
    key: str,
    name: str,
    bin_counts: list[int],
    histogram_label: str,
) -> Row:
    is_uploaded = bool(scenario.source.digest)
    # Units come from an extra header row, which may contain values that disclose the hidden response.
    unit = "" if scenario.hide_responses and is_uploaded else scenario.source.units.get(name, "")
    widgets = [toolkit.build_tag(f"{key} name", name), toolkit.build_label(f"{key} meaning", unit)]
    if not is_uploaded:
        widgets.append(toolkit.build_tag(f"{key} type", overview.column_types[name]))
    widgets.append(toolkit.build_tag(f"{key} gaps", f"{overview.missing_counts[name]:,} missing"))
    if bin_counts:
        widgets.append(toolkit.build_mini_histogram(f"{key} bars", histogram_label, bin_counts))
    if is_uploaded:
        widgets += [
            toolkit.build_static_text(f"{key} break", ""),
            *_build_option_widgets(overview, key, name),
        ]
    column_issues = (entry for entry in overview.resolvable_issues if entry.issue.column == name)
    for i, resolvable in enumerate(column_issues):
        if resolvable.issue.kind not in ("decimal comma", "dates"):
            widgets += [
                toolkit.build_static_text(f"{key} break {i}", ""),
                toolkit.build_static_text(f"{key} note {i}", str(resolvable.issue)),
            ]
            widgets += reading_prompts.build_resolution_buttons(
                resolvable, file_upload.with_reading_options, f"{key} note {i} "
            )
    return Row(widgets, name=name)


def _build_option_widgets(overview: TableOverview, key: str, name: str) -> list[Widget]:
    options = overview.user_options
    column_options = options.get_column_options(name)
    column_type = overview.column_types[name]

    def make_setter(field: str, parse: Callable[[str], Any] = str) -> Change:
        return lambda scenario, value: file_upload.with_reading_options(
            scenario, options.with_column(name, **{field: parse(value)})
        )

    def reset_options(scenario: bc.Scenario) -> Any:
        other_columns = {other: entry for other, entry in options.columns.items() if other != name}
        return file_upload.with_reading_options(scenario, options.replace(columns=other_columns))

    widgets = [
        toolkit.build_select(
            f"{key} type", "Type", column_options.type or column_type, make_setter("type"), _COLUMN_TYPES
        )
    ]
    # Cells that are already parsed as numbers or dates cannot be reinterpreted without the file's lines.
    if column_type == "number" and overview.has_lines:
        has_commas = any((issue.kind, issue.column) == ("decimal comma", name) for issue in overview.issues)
        decimal_mark = column_options.decimal or ("," if has_commas else ".")
        widgets.append(
            toolkit.build_select(
                f"{key} decimal", "Decimals", decimal_mark, make_setter("decimal"), _DECIMAL_MARK_LABELS
            )
        )
    if column_type == "date" and overview.has_lines and column_options.day_first is not None:
        order = "day" if column_options.day_first else "month"
        widgets.append(
            toolkit.build_select(
                f"{key} order",
                "Order",
                order,
                make_setter("day_first", lambda first: first == "day"),
                _DATE_ORDER_LABELS,
            )
        )
    change_missing_codes = make_setter(
        "missing", lambda text: [code for code in re.split(r";|,\s|,(?=-)", text) if code.strip()]
    )
    widgets.append(
        toolkit.build_text_input(
            f"{key} missing", "Missing if", "; ".join(column_options.missing), change_missing_codes
        )
    )
    if name in options.columns and overview.has_file:
        widgets.append(
            toolkit.build_button(f"{key} reset", f"Read {name} as first proposed", reset_options, "↺")
        )
    return widgets
