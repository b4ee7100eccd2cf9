"""Receives uploaded files and retains each until it is read or discarded."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

import bayes_core as bc
from bayes_core.app_api import TableOverview, format_count, model_changes, preview_file
from bayes_ui.layout import page_elements
from bayes_ui.session import upload_memory
from bayes_ui.session.browser_tab import get_session, get_tab
from bayes_ui.session.jobs import get_read_lock
from bayes_ui.session.session_state import format_note
from bayes_ui.session.upload_budget import UploadMemoryError

FORMATS_LABEL = "CSV, Excel, ods, Parquet, SPSS, Stata, SAS or R"


@dataclass(frozen=True)
class PendingUpload:
    """A pending upload is a file that has not been read yet.

    `options` is None until the user chooses reading options.
    """

    name: str
    content: bytes
    options: bc.ReadingOptions | None = None


@dataclass(frozen=True)
class RejectedUpload:
    """A rejected upload is a file that could not be read, with the error and a partial preview.

    `line` is the number of the line that caused the error, if known.
    """

    upload: PendingUpload
    error_message: str
    line: int | None
    preview: TableOverview


@dataclass
class _UploadState:
    """The state holds each uploader's unread file and its count of uploads, by uploader key."""

    uploads: dict[str, PendingUpload | RejectedUpload] = field(default_factory=dict)
    upload_counts: Counter[str] = field(default_factory=Counter)


def queue_upload(key: str, name: str, content: bytes, options: bc.ReadingOptions | None = None) -> None:
    """Store a file under the uploader `key` for `read_pending_upload`."""
    get_session().get_state(_UploadState).uploads[key] = PendingUpload(name, content, options)
    get_session().pending_files[key] = content
    get_tab().has_uploaded = True


def discard_upload(key: str) -> None:
    """Discard the pending or rejected file of the uploader `key`."""
    get_session().get_state(_UploadState).uploads.pop(key, None)
    get_session().pending_files.pop(key, None)


def get_pending_upload(key: str) -> PendingUpload | None:
    """Return the unread file of the uploader `key`, even if it was rejected, or None."""
    upload = get_session().get_state(_UploadState).uploads.get(key)
    return upload.upload if isinstance(upload, RejectedUpload) else upload


def get_rejected_upload(key: str) -> RejectedUpload | None:
    """Return the rejected upload of the uploader `key`, or None."""
    upload = get_session().get_state(_UploadState).uploads.get(key)
    return upload if isinstance(upload, RejectedUpload) else None


def render_uploader(key: str, label: str, on_upload: Callable[[str, bytes], object] | None = None) -> None:
    """Render a file uploader that passes the file's name and bytes to `on_upload`.

    Without `on_upload`, the file is queued under `key` for `read_pending_upload`.
    """
    upload_counts = get_session().get_state(_UploadState).upload_counts
    widget_key = f"{key} {upload_counts[key]}"

    def handle_upload() -> None:
        # A rerun that was requested while the file was being handled reports it again, as a deleted file.
        file = st.session_state[widget_key]
        context = get_script_run_ctx()
        if isinstance(file, UploadedFile) and context:
            if file.type == upload_memory.REJECTED_CONTENT_TYPE:
                get_session().notices = [("error", upload_memory.MEMORY_FULL_MESSAGE)]
            else:
                callback = on_upload or partial(queue_upload, key)
                callback(file.name[:200], file.getvalue())
            # A new key clears the widget. Streamlit keeps the bytes for the whole session unless removed.
            upload_counts[key] += 1
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]

    st.file_uploader(label, key=widget_key, on_change=handle_upload)


def read_pending_upload(key: str, consume: Callable[[PendingUpload], None]) -> None:
    """Pass the pending file of the uploader `key`, if any, to `consume`, then rerun the page.

    If `consume` raises InputError, the file is retained as a RejectedUpload. A file that exceeds the memory
    budget is discarded with an error notice.
    """
    uploads = get_session().get_state(_UploadState).uploads
    if not isinstance(upload := uploads.get(key), PendingUpload):
        return
    with st.spinner("Reading the table…", show_time=True), get_read_lock(upload.content):
        try:
            consume(upload)
            discard_upload(key)
        except UploadMemoryError as error:
            discard_upload(key)
            get_session().notices = [("error", str(error))]
        except bc.InputError as error:
            options = upload.options or bc.ReadingOptions()
            is_blind = get_session().scenario.hide_responses
            preview = preview_file(upload.content, options, error.line, is_blind)
            uploads[key] = RejectedUpload(upload, str(error), error.line, preview)
    st.rerun()


def load_as_data(upload: PendingUpload) -> None:
    """Read `upload` and commit it as the scenario's data source."""
    session = get_session()
    current = session.scenario
    updated, notes = _with_upload(current, upload)
    row_count, column_count = updated.source.load().table.shape
    dimensions = f"{format_count(row_count, 'row')} and {format_count(column_count, 'column')}"
    message = f"Read {dimensions} from {upload.name}."
    if updated.formula != current.formula and not (updated.unmatched or updated.guesses):
        message += " Check the response and the predictors, then open Explore."
    session.commit((updated, [" ".join([message, *map(format_note, notes)])]))
    session.view.selections["look tab"] = "File"


def render_data_uploader() -> None:
    """Render the data uploader for a page that cannot run without the data file."""
    render_uploader("data", FORMATS_LABEL)
    read_pending_upload("data", load_as_data)
    if rejected := get_rejected_upload("data"):
        page_elements.render_notice(f"{rejected.upload.name}: {rejected.error_message}", "error")


def with_reading_options(scenario: bc.Scenario, options: bc.ReadingOptions) -> model_changes.ScenarioUpdate:
    """Return the scenario update that rereads the data with `options`, holding the read lock meanwhile."""
    with get_read_lock(scenario.source.load().file or b""):
        return model_changes.with_options(scenario, options)


def queue_reread(scenario: bc.Scenario, options: bc.ReadingOptions) -> model_changes.ScenarioUpdate | None:
    """Queue the data file to be read again with `options`, and return None.

    One option may leave the file unreadable until another is changed, so it is handled like a new upload. If
    the source has no file, apply `options` immediately and return the scenario update.
    """
    if (content := scenario.source.load().file) is None:
        return with_reading_options(scenario, options)
    queue_upload("data", scenario.source.name, content, options)
    return None


def _with_upload(scenario: bc.Scenario, upload: PendingUpload) -> model_changes.ScenarioUpdate:
    if upload.options is None:
        return model_changes.with_file(scenario, upload.content, upload.name)
    if scenario.source.rows and scenario.source.rows.file is upload.content:
        return model_changes.with_options(scenario, upload.options)
    return model_changes.with_source(scenario, bc.Source.read(upload.content, upload.name, upload.options))
