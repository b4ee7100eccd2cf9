"""The module holds the server's state for each open browser tab.

The browser persists the session, so the server can evict its own copy and request it again later.
"""

import asyncio
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

import bayes_core as bc
from bayes_core.app_api import serialize_outline, truncate_text
from bayes_ui.session import course_directory, state_serialization
from bayes_ui.session.downloads import Download
from bayes_ui.session.initial_scenario import load_initial_scenario
from bayes_ui.session.log_store import LogStore
from bayes_ui.session.session_state import Session
from bayes_ui.session.table_store import BlobProviders, TableStore
from bayes_ui.session.upload_budget import SizesById, UploadBudget
from bayes_ui.views import reading_views

IDLE_SECONDS = float(os.environ.get("BAYES_LAB_IDLE_SECONDS", 120))
_MAX_INITIAL_NOTES = 5

_tabs: WeakValueDictionary[str, BrowserTab] = WeakValueDictionary()
_lock = threading.Lock()


class BrowserTab:
    """A browser tab owns one `session`, and exchanges its persisted state with the browser.

    Attributes
    ----------
    token : str
        The secret by which the tab's HTTP requests identify it.
    is_evicted : bool
        Whether the server has released the session's contents, so that only the browser has them.
    persisted_labels : set of str
        The labels of the blobs that the browser has confirmed storing.
    received_blobs : dict of str to bytearray
        The encrypted blobs that the browser has sent back, by label.
    received_state : tuple of (str, bytes) or None
        A ticket and the serialized state from the browser. The ticket is echoed once the state is applied.
    """

    def __init__(self, connection_id: str, session: Session, is_linked: bool = False) -> None:
        self.token = secrets.token_hex(16)
        self.session = session
        self.downloads: dict[str, Download] = {}
        self.download_lock, self.frames_lock = asyncio.Lock(), asyncio.Lock()
        session.check_memory = UPLOAD_BUDGET.admit_tables
        self.persisted_labels: set[str] = set()
        self.received_blobs: dict[str, bytearray] = {}
        self.received_state: tuple[str, bytes] | None = None
        self.is_evicted = self.has_uploaded = False
        self._connection_id, self._is_linked = connection_id, is_linked
        self._cipher = state_serialization.TableCipher.generate()
        self._ticket = ""
        self._blob_providers: BlobProviders = {}
        self._serialized_steps: dict[int, tuple[bc.Scenario, bytes]] = {}
        self._last_used_time = time.monotonic()
        self._use_count = 0
        with _lock:
            _tabs[self.token] = self

    def record_activity(self) -> None:
        """Restart the tab's idle timer."""
        with _lock:
            self._last_used_time = time.monotonic()

    @contextmanager
    def mark_in_use(self) -> Iterator[None]:
        """Prevent the tab's eviction for the duration of the `with` block."""
        with _lock:
            self._use_count += 1
        try:
            yield
        finally:
            with _lock:
                self._use_count -= 1
                self._last_used_time = time.monotonic()

    def build_persistence_payload(self) -> dict[str, Any]:
        """Build the payload for web/modules/persistence.js. `state` is empty if nothing needs storing."""
        session = self.session
        payload = {
            "visit": self.token,
            "ticket": self._ticket,
            "resting": self.is_evicted,
            "work": self._cipher.derive_label(),
            "idle": IDLE_SECONDS,
            "state": "",
        }
        history = session.history
        if self.is_evicted or not (len(history) > 1 or self._is_linked or session.view.draft):
            return payload
        self._blob_providers = session.table_store.collect_blobs(history)
        self._serialized_steps = {
            id(step): self._serialized_steps.get(id(step)) or (step, serialize_outline(step))
            for step in history
        }
        header = state_serialization.StateHeader(
            key=self._cipher.key,
            position=len(session.undo_stack),
            saved=session.is_saved,
            parts=list(self._blob_providers),
            choices=session.view.selections,
            draft=session.view.draft,
            logs=session.logs,
        )
        return payload | {
            "state": state_serialization.serialize_state(
                header, [self._serialized_steps[id(scenario)][1] for scenario in history]
            ),
            "parts": list(map(self._cipher.derive_label, self._blob_providers)),
            "title": f"{session.scenario.source.title}: {truncate_text(session.scenario.formula, 60)}",
            "invitations": bc.remote.get_invitation_keys(session.scenario),
            "own": session.has_user_work,
            "saved": session.is_saved,
        }

    def encrypt_blob(self, label: str) -> tuple[int, Iterator[bytes]] | None:
        """Return the plaintext size and encrypted chunks of the blob with `label`, or None if unknown."""
        providers, cipher = self._blob_providers, self._cipher
        if (name := next((name for name in providers if cipher.derive_label(name) == label), None)) is None:
            return None
        blob = providers[name]()
        return len(blob), cipher.encrypt(name, blob)

    def apply_received_state(self) -> None:
        """Restore the session from the state that the browser has sent, if there is any."""
        if self.received_state is None:
            return
        ticket, state = self.received_state
        encrypted_blobs = self.received_blobs
        self.received_state = None
        self.received_blobs = {}
        try:
            if state:
                self._restore_state(state, encrypted_blobs)
        except bc.InputError as error:
            self.session.notices = [("error", f"Your earlier work could not be opened. {error}")]
        self._ticket, self.is_evicted = ticket, False

    def _restore_state(self, state: bytes, encrypted_blobs: dict[str, bytearray]) -> None:
        header, history = state_serialization.deserialize_state(state)
        cipher = state_serialization.TableCipher(header.key)
        blobs = {
            name: cipher.decrypt(name, encrypted_blobs.pop(cipher.derive_label(name), b""))
            for name in header.parts
        }
        table_store = TableStore({name: blob for name, blob in blobs.items() if blob})
        self.session.restore_history(history, header.position, table_store, header.logs)
        self.session.saved_scenario = self.session.scenario if header.saved else None
        view = self.session.view
        # The lesson in the URL takes precedence over the persisted selection.
        lesson = view.selections.get("lesson")
        view.selections = header.choices | ({"lesson": lesson} if lesson else {})
        view.draft = header.draft
        self._cipher = cipher
        self._is_linked = True

    def evict(self) -> None:
        """Release the session's history, tables and downloads from the server's memory."""
        self.session.restore_history([load_initial_scenario()], 0, TableStore(), LogStore())
        self.downloads, self.received_blobs, self._blob_providers, self._serialized_steps = {}, {}, {}, {}
        self._cipher = state_serialization.TableCipher.generate()
        self.is_evicted = True
        self.has_uploaded = False

    def is_connected(self) -> bool:
        """Return whether the tab's Streamlit connection is active, or True if no server is running."""
        return not runtime.exists() or runtime.get_instance().is_active_session(self._connection_id)

    def _can_evict(self) -> bool:
        if (
            self._use_count
            or self.received_state
            or not (self._blob_providers or self.has_uploaded or self.received_blobs)
        ):
            return False
        is_idle = time.monotonic() > self._last_used_time + IDLE_SECONDS
        is_persisted = self.persisted_labels.issuperset(map(self._cipher.derive_label, self._blob_providers))
        is_disconnected = not self.is_connected()
        return (is_idle and is_persisted) or (is_disconnected and (is_idle or is_persisted))


def find_tab(token: str) -> BrowserTab | None:
    """Return the tab with `token`, or None if there is none."""
    with _lock:
        return _tabs.get(token)


def find_session(connection_id: str) -> Session | None:
    """Return the session of the tab on the Streamlit connection `connection_id`, or None."""
    with _lock:
        return next((tab.session for tab in _tabs.values() if tab._connection_id == connection_id), None)


def _measure_tabs(exclude_undo_of: Session | None) -> Iterator[SizesById]:
    with _lock:
        tabs = list(_tabs.values())
    for tab in tabs:
        yield tab.session.measure_uploads(include_undo=tab.session is not exclude_undo_of)
        yield {id(blob): len(blob) for blob in list(tab.received_blobs.values())}


def evict_idle_tabs() -> bool:
    """Evict tabs with uploads that are no longer in use, and return whether there were any.

    A tab is evicted if at least two of these hold: it is idle, it is disconnected, and its browser has
    stored all of its blobs.
    """
    with _lock:
        idle_tabs = [tab for tab in _tabs.values() if tab._can_evict()]
        for tab in idle_tabs:
            tab.evict()
    return bool(idle_tabs)


UPLOAD_BUDGET = UploadBudget(_measure_tabs, evict_idle_tabs)


def get_tab() -> BrowserTab:
    """Return the current browser tab, creating it on the first run, and record its activity."""
    tab: BrowserTab | None = st.session_state.get("visit")
    if tab is None:
        context, query = get_script_run_ctx(), st.query_params.to_dict()
        tab = st.session_state["visit"] = BrowserTab(
            context.session_id if context else "", *_create_session(query)
        )
    tab.record_activity()
    return tab


def get_session() -> Session:
    """Return the current tab's session, which holds the visitor's scenario and history."""
    tab, context = get_tab(), get_script_run_ctx()
    if tab.is_evicted and context and context.fragment_ids_this_run:
        st.rerun()  # Only a full rerun can request the state from the browser.
    return tab.session


def _create_session(query: dict[str, str]) -> tuple[Session, bool]:
    """Return a session for the URL's `query`, and whether the query names a scenario to open."""
    scenario, notices = load_initial_scenario(), []
    if is_linked := "s" in query or "open" in query:
        try:
            linked_scenario = (
                bc.from_link(query["s"]) if "s" in query else course_directory.load_by_name(query["open"])
            )
            scenario = Session(scenario).enforce_blinding(linked_scenario)
        except bc.InputError as error:
            notices = [("error", str(error))]
    session = Session(scenario, notices=notices)
    session.view.is_presenting = "present" in query
    session.view.selections["lesson"] = query.get("lesson", "")
    if re.fullmatch("[1-9][0-9]?", query.get("step", "")):
        session.view.step_index = int(query["step"]) - 1
    if "s" in query and scenario.invitation and scenario.has_judgements:
        session.view.reply_link = query["s"]
    if (
        "s" not in query
        and not session.notices
        and (notes := reading_views.collect_read_notes(session.scenario)[:_MAX_INITIAL_NOTES])
    ):
        session.notices = [("info", " ".join([*notes, "The Data page shows how the file was read."]))]
    return session, is_linked
