"""These records define the stored format of the log of a prior's changes."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from bayes_core import limits
from bayes_core.frozen_record import Name, Record
from bayes_core.scenario.schema.data_source import Range
from bayes_core.scenario.schema.expert_judgements import Expert

# These `person` keys identify the group or unnamed expert, and the settings that combine the judgements.
GROUP_KEY, SETTINGS_KEY = "", "*"

type Value = bool | float | Name | None
type EntryKind = Literal["edit", "undo", "redo", "reset", "reply", "outside", "import", "transfer", "reveal"]


class LoggedChange(Record):
    """A logged change holds one `field` of a `subject`, such as "Guess 1", `before` and `after` an edit.

    A value of None means no judgement, or the default.
    """

    subject: Name
    field: Name
    before: Value = None
    after: Value = None


class LogEntry(Record):
    """An entry records a committed change of one `person`'s judgements, or the reveal of table `name`.

    `responses_seen` is whether the responses had ever been shown by `time`, or None if that is unknown.
    An "outside" change was detected at `time`, but made at an unknown earlier time. An "import" starts a
    log for existing judgements, and a "transfer" moves one person's judgements to another. A "reply" was
    last edited at `answered_at`.
    """

    time: AwareDatetime
    kind: EntryKind = "edit"
    person: Name = GROUP_KEY
    name: Name = ""
    responses_seen: bool | None = None
    changes: Annotated[tuple[LoggedChange, ...], Field(max_length=30 * limits.MAX_GUESSES)] = ()
    answered_at: AwareDatetime | None = None


class PriorSnapshot(Record):
    """A snapshot holds the prior after the last entry. A scenario that differs has unlogged changes.

    `people` includes the group, under `GROUP_KEY`. `names_key` changes when columns and levels may have been
    renamed. `is_visible` is whether the responses were visible. `ranges` are the predictor ranges, if any,
    that were used instead of data.
    """

    people: Annotated[tuple[Expert, ...], Field(max_length=limits.MAX_EXPERTS + 1)] = ()
    formula: Annotated[str, Field(max_length=limits.MAX_FORMULA_CHARACTERS)] = ""
    prior_in_use: Name = ""
    robust: float = 0.0
    names_key: Name = ""
    is_visible: bool = False
    ranges: Annotated[tuple[Range, ...], Field(max_length=limits.MAX_DESIGN_COLUMNS)] = ()


class PriorLog(Record):
    """A log lists a prior's `entries`, oldest first. It counts as started once it has a `snapshot`.

    A link carries only two summaries: `responses_shown`, whether the responses were ever shown, and
    `settings_saw_responses`, whether the settings changed after that. `is_incomplete` marks a log from a
    format that recorded only the interview. `omitted_count` counts the entries dropped at the size limit,
    none of which decides a claim about blinding. A running app looks the log up by its `id`.
    """

    entries: Annotated[tuple[LogEntry, ...], Field(max_length=2 * limits.MAX_LOGGED_CHANGES)] = ()
    snapshot: PriorSnapshot | None = None
    responses_shown: bool = False
    settings_saw_responses: bool | None = False
    is_incomplete: bool = False
    omitted_count: Annotated[int, Field(ge=0)] = 0
    id: Name = ""

    @property
    def reveals(self) -> list[LogEntry]:
        """The entries at which the responses became visible, earliest first."""
        return sorted(
            (entry for entry in self.entries if entry.kind == "reveal"), key=lambda entry: entry.time
        )

    def get_entries(self, person: str) -> list[LogEntry]:
        """Return the entries of `person`, excluding reveals."""
        return [entry for entry in self.entries if entry.person == person and entry.kind != "reveal"]

    def get_responses_seen(self, person: str) -> bool | None:
        """Return whether responses had been shown before any change by `person`, or None if unknown."""
        return combine_responses_seen(entry.responses_seen for entry in self.get_entries(person))

    def get_last_answer_time(self, person: str) -> datetime | None:
        """Return when `person` gave their current judgements, or None if the log did not observe it."""
        last = next(reversed(self.get_entries(person)), None)
        if last is None or last.kind in ("outside", "import", "transfer"):
            return None
        return last.answered_at if last.kind == "reply" else last.time

    def summarize(self) -> PriorLog:
        """Return a log with the summaries but no entries, for a copy shared outside the study."""
        if self.snapshot is None:
            return self.replace(entries=(), id="")
        settings_seen = self.get_responses_seen(SETTINGS_KEY)
        return PriorLog(responses_shown=self.responses_shown, settings_saw_responses=settings_seen)


def combine_responses_seen(values: Iterable[bool | None]) -> bool | None:
    """Return True if any value is, else None if any is, else False."""
    distinct = set(values)
    if True in distinct:
        return True
    return None if None in distinct else False
