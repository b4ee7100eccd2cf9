"""These views tabulate the log of a prior's changes, and state the claims about blinding that it supports."""

from datetime import datetime

import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    GROUP_KEY,
    SETTINGS_KEY,
    LogEntry,
    LoggedChange,
    PriorLog,
    format_count,
    format_list,
    format_number,
    format_quoted_list,
    log_updates,
)

_BOOLEAN_LABELS = {True: "yes", False: "no", None: "not known"}
_ENTRY_PREFIXES = {
    "undo": "Undo",
    "redo": "Redo",
    "reset": "Reset",
    "reply": "Reply",
    "outside": "Outside the log",
}
_EVENT_DESCRIPTIONS = {
    "import": "Opened with earlier answers or settings, whose changes are not in this log.",
    "transfer": "Took over the answers above.",
    "outside": "Saved by a version that recorded the interview alone.",
}
_MAX_LISTED_CHANGES = 40


def format_time(time: datetime) -> str:
    """Format `time` to the second, without its time zone."""
    return f"{time:%Y-%m-%d %H:%M:%S}"


def get_responses_seen_by_person(scenario: bc.Scenario) -> dict[str, bool | None]:
    """Return, by name of each person who has entries, whether responses had been shown before any of them."""
    keys = [*map(log_updates.get_person_key, scenario.experts), GROUP_KEY]
    people = zip(scenario.scenarios_by_expert.items(), keys, strict=True)
    return {
        name: scenario.log.get_responses_seen(key)
        for (name, expert_scenario), key in people
        if scenario.log.get_entries(key) and (expert_scenario.has_judgements or key or not scenario.experts)
    }


def get_removed_experts(scenario: bc.Scenario) -> list[str]:
    """Return the names of the experts whose answers were removed with them."""
    current_keys = {*map(log_updates.get_person_key, scenario.experts), GROUP_KEY, SETTINGS_KEY}
    last_entries = {entry.person: entry for entry in scenario.log.entries if entry.person not in current_keys}
    return [
        entry.name
        for entry in last_entries.values()
        if any(change.field == "case" and change.after is None for change in entry.changes)
    ]


def describe_late_replies(log: PriorLog) -> list[str]:
    """Return a sentence if an expert answered in a separate copy after the responses were revealed."""
    reveal_time = log.reveals[0].time if log.reveals else None
    names = dict.fromkeys(
        entry.name
        for entry in log.entries
        if (entry.kind, entry.responses_seen) == ("reply", False)
        and entry.person != SETTINGS_KEY
        and reveal_time
        and (entry.answered_at or entry.time) > reveal_time
    )
    if not names:
        return []
    return [
        f"{format_list(names, 30)} answered after the study had shown its outcome data, "
        "in a copy that had none."
    ]


def describe_blinding(scenario: bc.Scenario) -> list[str]:
    """Return a sentence on each person, on the settings, and on when the responses were revealed."""
    log = scenario.log
    sentences = []
    for name, responses_seen in get_responses_seen_by_person(scenario).items():
        sentence = {
            False: "No response had been shown to them before any answer, or any change of one.",
            True: "Some answers were given or changed after responses had been shown.",
            None: "It is not known whether responses had been seen: the log does not cover every change.",
        }[responses_seen]
        sentences.append(f"{name}: {sentence}" if scenario.experts else sentence)
    if removed := get_removed_experts(scenario):
        sentences.append(f"Removed with their answers, which the log lists: {format_list(removed, 30)}.")
    sentences += [*describe_late_replies(log), *describe_settings(log)]
    reveals = (
        f"{format_time(entry.time)} UTC" + (f" ({format_quoted_list([entry.name])})" if entry.name else "")
        for entry in log.reveals
    )
    if log.reveals:
        sentences.append(f"The responses came into view at {format_list(reveals, 100)}.")
    elif log.responses_shown:
        sentences.append("Responses had been shown before this copy of the study was made.")
    return sentences


def describe_settings(log: PriorLog) -> list[str]:
    """Return a sentence unless the formula and the prior's settings are known to have been chosen blind."""
    subject = "the formula, the choice of prior, its experts' weights or its robust part"
    responses_seen = log.get_responses_seen(SETTINGS_KEY)
    if responses_seen is None:
        return [f"It is not known whether {subject} was changed after outcome data had been shown."]
    return [f"After outcome data had been shown, {subject} was changed."] if responses_seen else []


def describe_for_methods(scenario: bc.Scenario) -> list[str]:
    """Return the sentences on blinding for a paper's methods section."""
    seen_flags = list(get_responses_seen_by_person(scenario).values())
    caveats = describe_settings(scenario.log)
    caveats += describe_late_replies(scenario.log)
    if True in seen_flags:
        return ["Some answers were given or changed after outcome data had been shown, as the record shows."]
    if None in seen_flags:
        return ["It is not known whether outcome data had been seen before the prior was last changed."]
    if seen_flags and caveats:
        return ["Nobody had been shown outcome data when they answered.", *caveats]
    if seen_flags:
        return ["No outcome data were in view during the interviews, or before any later change."]
    return []


def build_table(scenario: bc.Scenario) -> pd.DataFrame:
    """Return a table with a row for each log entry, oldest first."""
    entries = sorted(scenario.log.entries, key=lambda entry: entry.time)
    table = pd.DataFrame(
        {
            "time, UTC": [format_time(entry.time) for entry in entries],
            "whose": [entry.name if entry.kind != "reveal" else "" for entry in entries],
            "change": list(map(_describe_entry, entries)),
            "responses shown before": [
                _BOOLEAN_LABELS[entry.responses_seen] if entry.kind != "reveal" else "" for entry in entries
            ],
        }
    )
    has_experts = any(entry.person not in (GROUP_KEY, SETTINGS_KEY) for entry in entries)
    return table if has_experts else table.drop(columns="whose")


def _describe_entry(entry: LogEntry) -> str:
    if entry.kind == "reveal":
        qualifier = f" of {format_quoted_list([entry.name])}" if entry.name else ""
        return f"The responses{qualifier} came into view."
    if not entry.changes:
        return _EVENT_DESCRIPTIONS.get(entry.kind, "")
    by_subject: dict[str, list[LoggedChange]] = {}
    for change in entry.changes:
        by_subject.setdefault(change.subject, []).append(change)
    parts = [_describe_subject(subject, changes) for subject, changes in by_subject.items()]
    if len(parts) > _MAX_LISTED_CHANGES:
        parts[_MAX_LISTED_CHANGES:] = [
            f"And {format_count(len(parts) - _MAX_LISTED_CHANGES, 'more', 'more')}."
        ]
    return " ".join([f"{_ENTRY_PREFIXES[entry.kind]}:", *parts] if entry.kind in _ENTRY_PREFIXES else parts)


def _describe_subject(subject: str, changes: list[LoggedChange]) -> str:
    first, *others = changes
    if first.field == "case" and first.before is None:
        values = ", ".join(f"{_get_label(change)} {_format_value(change.after)}" for change in others)
        return f"{subject} ({first.after}) entered: {values}."
    if first.field == "case" and first.after is None:
        values = ", ".join(f"{_get_label(change)} {_format_value(change.before)}" for change in others)
        return f"{subject} ({first.before}) removed; it had {values}."
    return f"{subject}: {', '.join(map(_describe_change, changes))}."


def _describe_change(change: LoggedChange) -> str:
    if change.field == "active":
        return "switched on" if change.after else "switched off"
    if change.before is None:
        return f"{_get_label(change)} {_format_value(change.after)}"
    return f"{_get_label(change)} {_format_value(change.before)} → {_format_value(change.after)}"


def _get_label(change: LoggedChange) -> str:
    return bc.interview.FIELD_LABELS.get(change.field, change.field)


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return _BOOLEAN_LABELS[value]
    if isinstance(value, float):
        return format_number(value, 6)
    return "none" if value is None else f"“{value}”"
