"""These functions append a scenario's changes to its log."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

from bayes_core import limits
from bayes_core.scenario.prior_log.log_schema import (
    GROUP_KEY,
    SETTINGS_KEY,
    EntryKind,
    LogEntry,
    PriorLog,
    PriorSnapshot,
)
from bayes_core.scenario.prior_log.snapshot_diff import diff_judgements, diff_settings
from bayes_core.scenario.schema.expert_judgements import GROUP_NAME, Expert, ExpertJudgements
from bayes_core.scenario.schema.scenario_record import ScenarioRecord

_EMPTY_JUDGEMENTS = ExpertJudgements()
_UNNAMED_EXPERT = "The expert"


def get_person_key(expert: Expert) -> str:
    """Return the key that identifies `expert` in the `person` field of log entries."""
    return expert.key if expert.key not in (GROUP_KEY, SETTINGS_KEY) else f"name {expert.name}"


def start_log[S: ScenarioRecord](scenario: S) -> S:
    """Start the log of a link or of an older file, from the summaries that it carries."""
    if scenario.log.snapshot is not None:
        return scenario
    log, snapshot = scenario.log, _take_snapshot(scenario)
    make_entry = partial(LogEntry, time=datetime.now(UTC))
    entries = list(log.entries)
    for person in (person for person in snapshot.people if person.has_judgements):
        make_person_entry = partial(make_entry, person=person.key, name=person.name)
        entries.append(make_person_entry(kind="import", responses_seen=person.saw_responses))
        if log.is_incomplete and person.saw_responses is False:
            entries.append(make_person_entry(kind="outside"))
    if log.settings_saw_responses is not False:
        entries.append(
            make_entry(kind="import", person=SETTINGS_KEY, responses_seen=log.settings_saw_responses)
        )
    snapshot = snapshot.replace(is_visible=snapshot.is_visible and bool(log.reveals))
    new_log = PriorLog(
        entries=tuple(entries), snapshot=snapshot, responses_shown=log.responses_shown, id=log.id
    )
    return attach_log(scenario, new_log)


def attach_log[S: ScenarioRecord](scenario: S, log: PriorLog) -> S:
    """Return the scenario with `log`, and with the times of its reveals copied to `study.revealed`."""
    times = tuple(entry.time for entry in log.reveals[: limits.MAX_REVISIONS])
    study = scenario.study if times == scenario.study.revealed else scenario.study.replace(revealed=times)
    return scenario.replace(log=log, study=study)


def sync_log[S: ScenarioRecord](scenario: S) -> S:
    """Log any unlogged changes as "outside" entries, for which `responses_seen` is unknown."""
    if scenario.log.snapshot is None:
        unverified = {
            person.key: None for person in _take_snapshot(scenario).people if person.saw_responses is False
        }
        scenario = start_log(_with_summaries(scenario, unverified))
    return log_changes(scenario, "outside")


def log_changes[S: ScenarioRecord](scenario: S, kind: EntryKind = "edit") -> S:
    """Log every change of a scenario's prior since the last log entry, with the current time.

    `interview.with_answer`, `interview.with_noise` and `remote.merged` log their own changes. Call this
    function immediately after any other edit, such as `replace(robust=0.1)`. Otherwise the record states
    that it is unknown whether the responses had been seen when the edit was made.

    Parameters
    ----------
    scenario : Scenario
        The edited scenario. It is not modified. If its log has not been started, the log is started
        from the existing judgements.
    kind : str, default "edit"
        The kind of the new entries. The app also uses "undo", "redo" and "reset", and a merged reply
        uses "reply". "outside" marks changes that were made at an unknown time.

    Returns
    -------
    Scenario
        A copy with the updated `log`, or `scenario` itself if there is nothing to log.
    """
    if scenario.log.snapshot is None:
        return sync_log(scenario)
    log = scenario.log
    snapshot = _take_snapshot(scenario)
    time = datetime.now(UTC)
    if snapshot == log.snapshot:
        return scenario
    entries = list(_build_entries(log, snapshot, kind, time))
    changed = {entry.person for entry in entries}
    if snapshot.is_visible and not (log.snapshot and log.snapshot.is_visible):
        entries.append(LogEntry(time=time, kind="reveal", name=scenario.source.title, responses_seen=True))
    scenario = _with_entries(scenario, entries, snapshot)
    if scenario.invitation and changed:
        scenario = scenario.replace(answered_at=time)
    return _with_summaries(scenario, {key: scenario.log.get_responses_seen(key) for key in changed})


def log_reply[S: ScenarioRecord](scenario: S, expert: Expert, reply: ScenarioRecord) -> S:
    """Log the merge of an expert's reply, whose own log says whether that expert had seen responses."""
    key = get_person_key(expert)
    existing_ids = set(map(id, scenario.log.entries))
    responses_seen = sync_log(reply).log.get_responses_seen(GROUP_KEY)
    scenario = log_changes(scenario, "reply")
    entries = [
        entry.replace(responses_seen=responses_seen, answered_at=reply.answered_at)
        if id(entry) not in existing_ids and (entry.person, entry.kind) == (key, "reply")
        else entry
        for entry in scenario.log.entries
    ]
    return refresh_summaries(scenario.replace(log=scenario.log.replace(entries=entries)))


def log_earlier_reveal[S: ScenarioRecord](scenario: S, table_name: str, time: datetime) -> S:
    """Log that the responses were shown at `time`, while another prior was being edited.

    Edits logged after `time` are marked with `responses_seen=True`.
    """
    entries = [
        entry.replace(responses_seen=True)
        if entry.kind not in ("reply", "import", "outside") and entry.time > time
        else entry
        for entry in scenario.log.entries
    ]
    scenario = scenario.replace(log=scenario.log.replace(entries=entries))
    reveal = LogEntry(time=time, kind="reveal", name=table_name, responses_seen=True)
    # Responses that are still visible must not be logged as a second reveal.
    snapshot = scenario.log.snapshot and scenario.log.snapshot.replace(is_visible=_is_visible(scenario))
    return refresh_summaries(_with_entries(scenario, [reveal], snapshot))


def refresh_summaries[S: ScenarioRecord](scenario: S) -> S:
    """Set each person's `saw_responses` from the log."""
    people = (person for person in _take_snapshot(scenario).people if person.has_judgements)
    return _with_summaries(
        scenario, {person.key: scenario.log.get_responses_seen(person.key) for person in people}
    )


def _take_snapshot(scenario: ScenarioRecord) -> PriorSnapshot:
    source = scenario.source
    group_name = GROUP_NAME if scenario.experts else _UNNAMED_EXPERT
    people = [
        Expert(name=group_name, key=GROUP_KEY, **scenario.consensus.judgement_fields),
        *(expert.replace(key=get_person_key(expert)) for expert in scenario.experts),
    ]
    names = repr((source.example, source.digest, source.ranges, scenario.unmatched))
    return PriorSnapshot(
        people=tuple(people),
        formula=scenario.formula,
        prior_in_use=_describe_prior_in_use(scenario),
        robust=scenario.robust,
        names_key=hashlib.sha256(names.encode()).hexdigest()[:16],
        is_visible=_is_visible(scenario),
        ranges=source.ranges,
    )


def _is_visible(scenario: ScenarioRecord) -> bool:
    return not (scenario.is_blind or scenario.is_awaiting_file)


def _describe_prior_in_use(settings: ScenarioRecord) -> str:
    if not settings.informative:
        return "weak" if settings.weak else "noninformative"
    return "the guesses" if settings.pooled or not settings.experts else "the consensus"


def _build_entries(log: PriorLog, new: PriorSnapshot, kind: EntryKind, time: datetime) -> Iterator[LogEntry]:
    old = log.snapshot or PriorSnapshot()
    responses_seen = None if kind == "outside" else log.responses_shown
    before, after = ({person.key: person for person in snapshot.people} for snapshot in (old, new))
    ignore_names = kind != "outside" and old.names_key != new.names_key
    transfer = _find_transfer(before, after)
    for key, person in (before | after).items():
        make_entry = partial(LogEntry, time=time, person=key, name=person.name)
        if transfer and key == transfer[1]:
            yield make_entry(kind="transfer", responses_seen=log.get_responses_seen(transfer[0]))
        elif not (transfer and key == transfer[0]) and (
            changes := diff_judgements(
                before.get(key, _EMPTY_JUDGEMENTS), after.get(key, _EMPTY_JUDGEMENTS), ignore_names
            )
        ):
            yield make_entry(kind=kind, responses_seen=responses_seen, changes=tuple(changes))
    if transfer:
        old = old.replace(people=[person for person in old.people if person.key != transfer[0]])
    if changes := diff_settings(old, new):
        yield LogEntry(
            time=time, kind=kind, person=SETTINGS_KEY, responses_seen=responses_seen, changes=tuple(changes)
        )


def _find_transfer(before: Mapping[str, Expert], after: Mapping[str, Expert]) -> tuple[str, str] | None:
    """Return the source and target keys of judgements that moved unchanged between people, or None.

    That happens when the first expert is added, and when the last is removed.
    """
    old_keys, new_keys = (
        {key for key, person in people.items() if person.has_judgements} for people in (before, after)
    )
    for source in old_keys - new_keys:
        for target in new_keys - old_keys:
            if not diff_judgements(before[source], after[target]):
                return source, target
    return None


def _with_entries[S: ScenarioRecord](
    scenario: S, new_entries: Sequence[LogEntry], snapshot: PriorSnapshot | None
) -> S:
    log = scenario.log
    if (
        log.entries
        and len(new_entries) == 1
        and (merged := _merge_consecutive_edits(log.entries[-1], new_entries[0]))
    ):
        entries = [*log.entries[:-1], merged]
    else:
        entries = [*log.entries, *new_entries]
    retained = _prune_entries(entries)
    has_reveal = any(entry.kind == "reveal" for entry in new_entries)
    log = log.replace(
        entries=retained,
        snapshot=snapshot,
        responses_shown=log.responses_shown or has_reveal,
        omitted_count=log.omitted_count + len(entries) - len(retained),
    )
    return attach_log(scenario, log)


def _merge_consecutive_edits(last: LogEntry, new: LogEntry) -> LogEntry | None:
    """Merge two consecutive edits of the same numeric fields into one entry, or return None.

    An edit that enters or clears a value is never merged.
    """

    def get_control_key(entry: LogEntry) -> object:
        return (
            entry.kind,
            entry.person,
            entry.responses_seen,
            [(change.subject, change.field) for change in entry.changes],
        )

    values = (value for change in (*last.changes, *new.changes) for value in (change.before, change.after))
    if new.kind != "edit" or get_control_key(last) != get_control_key(new):
        return None
    if not all(isinstance(value, float) for value in values):
        return None
    pairs = zip(last.changes, new.changes, strict=True)
    return new.replace(changes=[change.replace(before=first.before) for first, change in pairs])


def _prune_entries(entries: list[LogEntry]) -> list[LogEntry]:
    """Drop the oldest entries over the limit, except the first reveal and the last for each claim."""

    def get_claim_key(entry: LogEntry) -> object:
        return entry.kind == "reveal", entry.person, entry.responses_seen

    excess = sum(len(entry.changes) or 1 for entry in entries) - limits.MAX_LOGGED_CHANGES
    if excess <= 0:
        return entries
    counts, retained = Counter(map(get_claim_key, entries)), []
    first_reveal = next((entry for entry in entries if entry.kind == "reveal"), None)
    for entry in entries:
        if excess > 0 and counts[get_claim_key(entry)] > 1 and entry is not first_reveal:
            counts[get_claim_key(entry)] -= 1
            excess -= len(entry.changes) or 1
        else:
            retained.append(entry)
    return retained


def _with_summaries[S: ScenarioRecord](scenario: S, seen_by_person: Mapping[str, bool | None]) -> S:
    """Set `saw_responses` of the people with these keys."""
    if not seen_by_person:
        return scenario

    def update_summary[Person: ExpertJudgements](judgements: Person, key: str) -> Person:
        return judgements.replace(saw_responses=seen_by_person[key]) if key in seen_by_person else judgements

    return scenario.replace(
        experts=[update_summary(expert, get_person_key(expert)) for expert in scenario.experts],
        consensus=update_summary(scenario.consensus, GROUP_KEY),
    )
