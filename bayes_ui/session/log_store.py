"""The module stores a visitor's prior logs and the columns shown to them, outside the undo history."""

import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from pydantic import AwareDatetime, BaseModel

import bayes_core as bc
from bayes_core.app_api import (
    EntryKind,
    PriorLog,
    column_renaming,
    log_updates,
    migrations,
    prior_archive,
    redaction,
)

_MAX_SHOWN_TABLES = 200


class ShownTable(BaseModel):
    """A shown table records which `columns` of a table have been visible since `time`.

    A `columns` of None means all columns, and is used when their names are unknown. `identities` holds the
    example's name, or the digests and the fingerprint of an upload.
    """

    title: str
    identities: set[str]
    columns: set[str] | None
    is_example: bool
    time: AwareDatetime

    def includes_column(self, source: bc.Source, column: str) -> bool:
        """Return whether `column` of `source` was shown.

        A source of ranges matches any upload that had a column with a similar name.
        """
        if source.ranges:
            return not self.is_example and bool(
                column_renaming.find_similar_columns(column, self.columns or ())
            )
        is_same_table = not self.identities.isdisjoint(_get_identities(source))
        return is_same_table and (self.columns is None or column in self.columns)


class LogStore(BaseModel):
    """The store holds the latest log of each prior by id. An undo step has an older log, or its id."""

    logs: dict[str, PriorLog] = {}
    shown_tables: list[ShownTable] = []

    def store_log(self, log: PriorLog) -> None:
        """Store `log` as the latest for its id."""
        self.logs[log.id] = log

    def record_changes(
        self, scenario: bc.Scenario, kind: EntryKind, history: Sequence[bc.Scenario]
    ) -> bc.Scenario:
        """Attach the latest log to a scenario that is about to be shown, log its changes, and return it."""
        scenario = self._with_latest_logs(scenario, history)
        if not scenario.log.responses_shown:
            response = prior_archive.get_response_column(scenario)
            if shown_table := next(
                (table for table in self.shown_tables if table.includes_column(scenario.source, response)),
                None,
            ):
                scenario = log_updates.log_earlier_reveal(scenario, shown_table.title, shown_table.time)
        scenario = bc.log_changes(scenario, kind)
        self.store_log(scenario.log)
        if not scenario.source.is_pending:
            self._record_shown(scenario)
        return scenario

    def adopt_history(self, history: Sequence[bc.Scenario], current_index: int) -> list[bc.Scenario]:
        """Migrate and return a `history` that was persisted without a `LogStore`, and store its logs."""
        history = migrations.migrate_history(history)
        for step in (*history, history[current_index]):
            self.store_log(step.log)
            self._record_shown(step)
        return history

    def _with_latest_logs(self, scenario: bc.Scenario, history: Sequence[bc.Scenario]) -> bc.Scenario:
        log = self.logs.get(scenario.log.id) or _find_continued_log(scenario, history, self.logs)
        if log is None:
            self._drop_unreachable([scenario, *history])
            log = log_updates.start_log(scenario).log.replace(id=secrets.token_hex(4))
        archive = tuple(
            entry
            if (latest := self.logs.get(entry.log.id, entry.log)) is entry.log
            else entry.replace(log=latest)
            for entry in scenario.set_aside
        )
        is_current = log is scenario.log and list(map(id, archive)) == list(map(id, scenario.set_aside))
        return scenario if is_current else log_updates.attach_log(scenario.replace(set_aside=archive), log)

    def _drop_unreachable(self, scenarios: Iterable[bc.Scenario]) -> None:
        reachable_ids = {
            settings.log.id for scenario in scenarios for settings in (scenario, *scenario.set_aside)
        }
        self.logs = {log_id: log for log_id, log in self.logs.items() if log_id in reachable_ids}

    def _record_shown(self, scenario: bc.Scenario) -> None:
        source = scenario.source
        if source.ranges:
            return
        columns = redaction.get_visible_columns(scenario)
        if columns is not None:
            columns = {
                column
                for column in columns
                if not any(table.includes_column(source, column) for table in self.shown_tables)
            }
        elif any(table.columns is None and table.includes_column(source, "") for table in self.shown_tables):
            return
        if columns != set():
            shown_table = ShownTable(
                title=source.title,
                identities=_get_identities(source),
                columns=columns,
                is_example=bool(source.example),
                time=datetime.now(UTC),
            )
            self.shown_tables = [*self.shown_tables, shown_table][-_MAX_SHOWN_TABLES:]


def _get_identities(source: bc.Source) -> set[str]:
    return set(filter(None, (source.example, source.digest, source.whole_digest, source.fingerprint)))


def _find_continued_log(
    scenario: bc.Scenario, history: Sequence[bc.Scenario], logs: dict[str, PriorLog]
) -> PriorLog | None:
    """Find the log of a cleared prior, which is not archived, by its data and its response."""
    if scenario.log.snapshot is not None:
        return None
    archived_ids = {entry.log.id for entry in scenario.set_aside}
    steps = (step for step in reversed(history) if step.log.id not in archived_ids)
    study_key = prior_archive.get_study_key(scenario)
    return next(
        (logs.get(step.log.id) for step in steps if prior_archive.get_study_key(step) == study_key), None
    )
