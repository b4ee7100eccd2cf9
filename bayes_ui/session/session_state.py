"""The module holds a visitor's scenario and history. Pages read and replace it, and keep no other state."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import bayes_core as bc
from bayes_core.app_api import EntryKind, TableOverview, prior_archive, redaction
from bayes_ui.session.frame_registry import FrameRegistry
from bayes_ui.session.log_store import LogStore
from bayes_ui.session.state_serialization import MAX_UNDO_STEPS
from bayes_ui.session.table_store import TableStore
from bayes_ui.session.view_state import ViewState

EditResult = bc.Scenario | tuple[bc.Scenario, Sequence[bc.Finding | str]]

_NAVIGATION_HINTS = {
    "prior off": "Explore switches them on.",
    "noise dropped": "Elicit asks for it.",
    "set aside": "Elicit lists it.",
    "filters set aside": "See Rows, on the Data page.",
}
# Old undo steps are dropped while their tables, excluding the current step's, exceed both limits.
_MAX_UNDO_TABLES = 3
_MAX_UNDO_TABLE_BYTES = 100_000_000


@dataclass
class Session:
    """A session holds one visitor's current `scenario`, undo history, view state and caches.

    Only `reveal_responses` can reveal hidden responses.

    Attributes
    ----------
    saved_scenario : Scenario or None
        The scenario that was last saved to a file.
    pending_files : dict of str to bytes
        The uploads that have not been read yet.
    check_memory : callable
        A function of the session and the sizes of a new step's tables, by id. It raises InputError if
        they do not fit in memory.
    """

    scenario: bc.Scenario
    undo_stack: list[bc.Scenario] = field(default_factory=list)
    redo_stack: list[bc.Scenario] = field(default_factory=list)
    notices: list[tuple[str, str]] = field(default_factory=list)
    view: ViewState = field(default_factory=ViewState)
    saved_scenario: bc.Scenario | None = None
    table_store: TableStore = field(default_factory=TableStore)
    logs: LogStore = field(default_factory=LogStore)
    frame_registry: FrameRegistry = field(default_factory=FrameRegistry)
    pending_files: dict[str, bytes] = field(default_factory=dict)
    check_memory: Callable[[Session, dict[int, int]], None] = lambda session, added_sizes: None
    _memo_cache: dict[str, tuple[object, Any]] = field(default_factory=dict)
    _module_states: dict[type, Any] = field(default_factory=dict)

    def get_state[Value](self, state_class: type[Value]) -> Value:
        """Return this session's single instance of `state_class`, in which a module keeps its state."""
        if state_class not in self._module_states:
            self._module_states[state_class] = state_class()
        state: Value = self._module_states[state_class]
        return state

    def __post_init__(self) -> None:
        self.scenario = self.logs.record_changes(self.scenario, "edit", [])

    def commit(self, result: EditResult, kind: EntryKind = "edit") -> None:
        """Make `result` the current scenario, as one undo step, and turn its findings into notices.

        Raises InputError if it would show a hidden column, or if its tables do not fit in memory.
        """
        updated, notes = result if isinstance(result, tuple) else (result, [])
        if updated is not self.scenario:
            self._push_step(self.enforce_blinding(updated), kind)
        self.notices = [("info", format_note(note)) for note in notes]

    def _push_step(self, updated: bc.Scenario, kind: EntryKind = "edit") -> None:
        self._check_table_memory(updated)
        updated = self.logs.record_changes(updated, kind, self.history)
        if updated != self.scenario or updated.log.id != self.scenario.log.id:
            self.undo_stack = [*self.undo_stack, self.scenario][-MAX_UNDO_STEPS:]
            self.redo_stack = []
            while _exceeds_undo_limit(self.undo_stack, updated):
                del self.undo_stack[0]
        self.scenario = updated

    def _check_table_memory(self, updated: bc.Scenario) -> None:
        """Raise InputError if `updated` adds tables for which the server has no memory."""
        added_sizes = _measure_tables([updated])
        if added_sizes and not added_sizes.keys() <= _measure_tables(self.history).keys():
            self.check_memory(self, added_sizes)

    def measure_uploads(self, include_undo: bool) -> dict[int, int]:
        """Return the bytes of each uploaded file and table that is held, by its id."""
        files = *self.pending_files.values(), *self.table_store.restored_blobs.values()
        tables = _measure_tables(self.history if include_undo else [self.scenario])
        return tables | {id(file): len(file) for file in files}

    def reveal_responses(self) -> None:
        """Reveal the hidden responses, as one undo step."""
        self._push_step(self.scenario.revealed())
        self.notices = []

    def enforce_blinding(self, updated: bc.Scenario) -> bc.Scenario:
        """Return `updated` with the session's hidden columns still hidden.

        Raises InputError if `updated` has a current or earlier hidden response as a predictor.
        """
        current = self.scenario
        if not current.hide_responses:
            return updated
        steps = [step for step in self.history if step.source.title == updated.source.title]
        # A step may lie between loading its data and choosing their response.
        responses = {
            prior_archive.get_response_column(step) for step in steps if step is steps[-1] or step is current
        }
        hidden_columns = responses.union(updated.hidden_columns, *(step.hidden_columns for step in steps))
        if updated.hide_responses and hidden_columns != {prior_archive.get_response_column(updated)}:
            # A column that was a predictor while the responses were hidden has nothing left to hide.
            visible_columns = (redaction.get_visible_columns(step) for step in steps if step.hide_responses)
            hidden_columns = hidden_columns.difference(*filter(None, visible_columns))
        return redaction.enforce_hidden_columns(updated, hidden_columns)

    def try_commit(self, change: Callable[[bc.Scenario], EditResult], kind: EntryKind = "edit") -> None:
        """Commit `change(scenario)`. On InputError, keep the scenario and show the error as a notice."""
        try:
            self.commit(change(self.scenario), kind)
        except bc.InputError as error:
            self.notices = [("error", str(error))]

    def undo(self) -> None:
        """Restore the previous step, if there is one."""
        self._move_in_history(self.undo_stack, self.redo_stack, "undo")

    def redo(self) -> None:
        """Restore the step that was last undone, if there is one."""
        self._move_in_history(self.redo_stack, self.undo_stack, "redo")

    def _move_in_history(
        self, from_stack: list[bc.Scenario], to_stack: list[bc.Scenario], kind: EntryKind
    ) -> None:
        if not from_stack:
            return
        try:
            restored, notes = self.table_store.restore_tables(from_stack[-1])
            restored = self.enforce_blinding(restored)
            self._check_table_memory(restored)
        except bc.InputError as error:
            self.notices = [("error", str(error))]
            return
        restored = self.logs.record_changes(restored, kind, self.history)
        del from_stack[-1:]
        to_stack.append(self.scenario)
        self.scenario = restored
        self.notices = [("info", format_note(note)) for note in notes]

    def restore_history(
        self, history: list[bc.Scenario], current_index: int, table_store: TableStore, logs: LogStore | None
    ) -> None:
        """Replace the history and clear all caches. `logs` is None if no logs were persisted."""
        self.logs = logs or LogStore()
        history = history if logs else self.logs.adopt_history(history, current_index)
        self.undo_stack = history[:current_index]
        self.redo_stack = history[:current_index:-1]
        self.table_store = table_store
        scenario, notes = table_store.restore_tables(history[current_index])
        self.scenario, self.pending_files = history[current_index], {}
        self.notices = [("info", format_note(note)) for note in notes]
        try:
            self._check_table_memory(scenario)
        except bc.InputError as error:
            scenario, self.notices = self.scenario, [("error", str(error))]
        self.scenario = self.logs.record_changes(scenario, "edit", history)
        self.saved_scenario, self._memo_cache, self._module_states = None, {}, {}
        self.frame_registry = FrameRegistry()

    @property
    def history(self) -> list[bc.Scenario]:
        """The scenarios of all undo, current and redo steps, oldest first."""
        return [*self.undo_stack, self.scenario, *reversed(self.redo_stack)]

    @property
    def is_saved(self) -> bool:
        """Whether the current scenario and its log match those last saved to a file."""
        saved, scenario = self.saved_scenario, self.scenario
        return saved is not None and saved == scenario and len(saved.log.entries) == len(scenario.log.entries)

    @property
    def has_user_work(self) -> bool:
        """Whether the user has done more than view a link or change the numbers of an example."""
        return bool(self.undo_stack or self.redo_stack) and any(map(_is_user_work, reversed(self.history)))

    @property
    def last_user_scenario(self) -> bc.Scenario | None:
        """The latest scenario on the visitor's own data or ranges, from before an example was chosen."""
        return next((step for step in reversed(self.undo_stack) if not step.source.example), None)

    def reset(self) -> None:
        """Reset an example to its defaults, or clear the prior of the visitor's own data."""
        self.try_commit(prior_archive.reset_scenario, "reset")

    def memoize[Value](self, name: str, key: object, compute: Callable[[], Value]) -> Value:
        """Return `compute()`, cached until `key` changes. One value per `name` keeps memory bounded."""
        entry = self._memo_cache.get(name)
        if entry is None or not (entry[0] is key or entry[0] == key):
            entry = self._memo_cache[name] = key, compute()
        value: Value = entry[1]
        return value

    @property
    def overview(self) -> TableOverview:
        """The overview of the table, which holds everything that pages may show of it."""
        scenario = self.scenario
        key = id(scenario.source.rows), scenario.source, scenario.hide_responses
        return self.memoize("overview", key, lambda: scenario.overview)


def format_note(note: bc.Finding | str) -> str:
    """Return the text of `note`, followed by a hint on where in the app to act on it, if there is one."""
    return note if isinstance(note, str) else f"{note} {_NAVIGATION_HINTS.get(note.kind, '')}".strip()


def _is_user_work(scenario: bc.Scenario) -> bool:
    example = scenario.source.example
    return not example or bool(scenario.other_tables) or prior_archive.has_user_input(scenario, example)


def _collect_tables(scenarios: Iterable[bc.Scenario]) -> dict[int, Any]:
    """Return the uploaded tables of these scenarios, cases and test rows included, by their ids."""
    sources = (
        source
        for scenario in scenarios
        for source in (scenario.source, scenario.uploaded_cases, scenario.test_rows)
    )
    return {id(source.rows): source.rows for source in sources if source and source.rows}


def _measure_tables(scenarios: Iterable[bc.Scenario]) -> dict[int, int]:
    """Return the bytes of these scenarios' tables and of their files, by their ids."""
    tables = _collect_tables(scenarios)
    files = {id(rows.file): len(rows.file) for rows in tables.values() if rows.file}
    return {key: rows.table_bytes for key, rows in tables.items()} | files


def _exceeds_undo_limit(undo_stack: list[bc.Scenario], current: bc.Scenario) -> bool:
    current_tables = _collect_tables([current])
    sizes = [
        rows.total_bytes for key, rows in _collect_tables(undo_stack).items() if key not in current_tables
    ]
    return len(sizes) > _MAX_UNDO_TABLES and sum(sizes) > _MAX_UNDO_TABLE_BYTES
