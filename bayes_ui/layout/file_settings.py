"""Shows how a file's layout was read, with controls to change the reading options."""

import re
from collections.abc import Iterable

import streamlit as st

import bayes_core as bc
from bayes_core.app_api import ReadIssue, TableOverview, format_quoted_list
from bayes_ui.layout import file_upload, page_elements, reading_prompts
from bayes_ui.layout.reading_prompts import RereadCallback
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.session_state import EditResult
from bayes_ui.views import reading_views
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row, Widget

_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Western",
    "mac-roman": "Western, Mac",
    "cp1250": "Central European",
    "iso8859-2": "Central European, ISO",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "cp932": "Japanese",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp949": "Korean",
}
_SEPARATORS = {
    ",": "comma",
    ";": "semicolon",
    "\t": "tab",
    " ": "spaces",
    "|": "bar",
    ":": "colon",
    "": "none",
}
_MAX_NOTES = 40
_MAX_LINES = 10_000


def render_read_notes(
    key: str, overview: TableOverview, reread: RereadCallback, prompted_column: str = ""
) -> None:
    """Render the reader's notes and suggestions, with buttons that apply them through `reread`.

    Unresolved issues are deferred until a model uses their column, so only their columns are listed. The list
    omits `prompted_column`, whose prompt is already on screen.
    """
    resolvable_issues = [
        resolvable
        for resolvable in overview.resolvable_issues
        if not resolvable.issue.is_routine and not resolvable.issue.is_unresolved
    ]
    resolvable_issues.sort(key=lambda resolvable: not resolvable.issue.is_suggestion)
    rows = [
        Row(
            [
                toolkit.build_static_text(f"note {i}", str(resolvable.issue)),
                *reading_prompts.build_resolution_buttons(resolvable, reread, f"note {i} "),
            ]
        )
        for i, resolvable in enumerate(resolvable_issues[:_MAX_NOTES])
    ]
    if unresolved_columns := [
        issue.column
        for issue in overview.issues
        if issue.is_unresolved and issue.column not in ("", prompted_column)
    ]:
        text = f"You will be asked about {format_quoted_list(unresolved_columns)} if a model uses it."
        rows.append(Row([toolkit.build_static_text("doubted", text)]))
    if len(resolvable_issues) > _MAX_NOTES:
        text = f"There are {len(resolvable_issues) - _MAX_NOTES:,} more, by column."
        rows.append(Row([toolkit.build_static_text("more", text)]))
    sheet_select = _build_sheet_select(overview, reread) if key != "data" else []
    toolkit.render_panel(
        f"notes {key}", Group([Row(sheet_select)] if sheet_select else []), Group(rows, "table findings")
    )


def render_file_preview(name: str, overview: TableOverview, issue: ReadIssue | None) -> None:
    """Render the layout controls and an excerpt of the file `name`, limited to the lines near any `issue`."""
    if not overview.has_file:
        page_elements.render_text(
            f"A scenario holds the table, not its file. Upload {name} to read it another way."
        )
        return
    toolkit.render_panel("file", _build_layout_group(overview, file_upload.queue_reread))
    if overview.read_result is None:
        page_elements.render_text("The file's rows are not shown while the responses are hidden.", "small")
    elif overview.has_lines:
        st.html(reading_views.build_excerpt_html(overview.read_result, issue))
    else:
        page_elements.render_table(overview.read_result.table, "data", digits=8, max_rows=50, max_height=330)


def render_rejected_upload(key: str, rejected: file_upload.RejectedUpload) -> None:
    """Render the error for a rejected file, and the reading options with which to retry it.

    The scenario is unchanged until a retry succeeds.
    """
    upload, line, preview = rejected.upload, rejected.line, rejected.preview
    options = upload.options or bc.ReadingOptions()

    def retry_read(_: bc.Scenario, new_options: bc.ReadingOptions) -> None:
        file_upload.queue_upload(key, upload.name, upload.content, new_options)

    page_elements.render_notice(f"{upload.name}: {rejected.error_message}", "error")
    buttons = [toolkit.build_button("cancel", "Cancel", lambda _: file_upload.discard_upload(key))]
    if line and preview.has_lines:
        options_without_line = options.replace(drop=(*options.drop, line))
        buttons.insert(
            0,
            toolkit.build_button(
                "drop",
                f"Leave line {line:,} out",
                lambda scenario: retry_read(scenario, options_without_line),
            ),
        )
    is_table = preview.has_lines or preview.sheets
    option_groups = [_build_layout_group(preview, retry_read)] if is_table else []
    toolkit.render_panel(f"unread {key}", Group([Row(buttons)], "strip"), *option_groups)
    if preview.has_lines and preview.read_result and not get_session().scenario.hide_responses:
        issue = ReadIssue.from_lines("dropped", [line]) if line else None
        st.html(reading_views.build_excerpt_html(preview.read_result, issue))


def _build_sheet_select(overview: TableOverview, reread: RereadCallback) -> list[Widget]:
    def select_sheet(scenario: bc.Scenario, sheet: str) -> EditResult | None:
        return reread(scenario, bc.ReadingOptions(sheet=sheet))

    if len(overview.sheets) < 2:
        return []
    return [
        toolkit.build_select(
            "sheet", "Sheet", overview.effective_options.sheet, select_sheet, overview.sheets
        )
    ]


def _build_layout_group(overview: TableOverview, reread: RereadCallback) -> Group:
    effective, requested = overview.effective_options, overview.user_options
    auto_dropped = {line for issue in overview.issues if issue.is_auto_exclusion for line in issue.lines}

    def make_setter(name: str) -> toolkit.Change:
        return lambda scenario, value: reread(scenario, requested.replace(**{name: value}))

    def set_header(scenario: bc.Scenario, text: str) -> EditResult | None:
        if text.strip() in ("none", "0"):
            return reread(scenario, requested.replace(header=()))
        # Empty text gives None, which selects automatic detection.
        return reread(scenario, requested.replace(header=_parse_line_ranges(text) or None))

    def set_dropped_lines(scenario: bc.Scenario, text: str) -> EditResult | None:
        lines = set(_parse_line_ranges(text))
        return reread(
            scenario,
            requested.replace(
                drop=sorted(lines - auto_dropped), keep=sorted({*requested.keep, *auto_dropped} - lines)
            ),
        )

    selects = _build_sheet_select(overview, reread)
    if effective.separator is not None or not (overview.sheets or overview.has_lines):
        encoding = effective.encoding or ""
        encodings = (
            _ENCODINGS if encoding in _ENCODINGS else {encoding: encoding or "as the file says"} | _ENCODINGS
        )
        set_encoding = make_setter("encoding")
        selects.append(
            toolkit.build_select(
                "encoding",
                "Encoding",
                encoding,
                lambda scenario, name: set_encoding(scenario, name or None),
                encodings,
            )
        )
    if effective.separator is not None:
        separators = _SEPARATORS | {
            effective.separator: _SEPARATORS.get(effective.separator, effective.separator)
        }
        selects.append(
            toolkit.build_select(
                "separator", "Separator", effective.separator, make_setter("separator"), separators
            )
        )
    line_inputs = [
        toolkit.build_text_input(
            "left out",
            "Lines left out",
            _format_line_ranges(sorted({*auto_dropped, *effective.drop})),
            set_dropped_lines,
        )
    ]
    if overview.has_lines:
        header = "" if effective.header is None else (_format_line_ranges(effective.header) or "none")
        line_inputs.insert(0, toolkit.build_text_input("header", "Header lines", header, set_header))
    return Group([Row(widgets) for widgets in (selects, line_inputs) if widgets], "strip lines")


def _parse_line_ranges(text: str) -> list[int]:
    """Parse `text` such as "2, 5-7" into a list of line numbers."""
    lines: list[int] = []
    for part in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", text))):
        match = re.fullmatch(r"([1-9]\d{0,8})(?:-(\d{1,9}))?", part)
        line_range = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not line_range:
            raise bc.InputError(
                f"{format_quoted_list([part])} is not a line number or a range of lines. "
                "Write lines as 1, 2, 7-9."
            )
        if len(lines) + len(line_range) > _MAX_LINES:
            raise bc.InputError(
                f"With {format_quoted_list([part])}, the list exceeds the limit of {_MAX_LINES:,} lines. "
                "Remove those lines from the file instead."
            )
        lines += line_range
    return lines


def _format_line_ranges(lines: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for line in lines:
        if runs and line == runs[-1][-1] + 1:
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    return ", ".join("-".join(map(str, run)) for run in runs)
