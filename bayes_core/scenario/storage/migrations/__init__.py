"""The version-neutral entry points to the migrations, each of which is one module of this package."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from bayes_core.findings import Finding
from bayes_core.scenario.edits.row_edits import ScenarioUpdate
from bayes_core.scenario.edits.source_reopening import reopen_source
from bayes_core.scenario.edits.table_matching import adapt_to_table
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.storage.migrations import format_1, format_2

# The markers of a Source that are part of the hash under which browsers store its table.
HASHED_SOURCE_MARKERS = (format_1.SOURCE_MARKER,)


def migrate_document(document: dict[str, Any]) -> dict[str, Any]:
    """Return a document of any released format in the current one. Validation reports what is malformed."""
    for version, migration in enumerate((format_1, format_2), 1):
        if document["version"] == version:
            with suppress(TypeError, KeyError, AttributeError):
                migration.migrate_document(document)
            document = document | {"version": version + 1}
    return document


def migrate_scenario(scenario: Scenario, version: int) -> Scenario:
    """Return the scenario of a migrated document, with the values that its original `version` lacked."""
    return format_1.migrate_scenario(scenario) if version == 1 else scenario


def migrate_history(history: Sequence[Scenario]) -> list[Scenario]:
    """Return an undo history that a browser kept without logs, with a log on every step."""
    return format_2.migrate_history(history)


def migrate_reading(scenario: Scenario, source: Source) -> ScenarioUpdate | None:
    """Return the scenario on `source` if an earlier release read that file differently, and else None."""
    if format_2.is_read_differently(scenario.source, source):
        return format_2.adopt_reading(scenario, source)
    return None


def reopen_file(
    scenario: Scenario, file: bytes, name: str, load_source: Callable[[Scenario, Source], ScenarioUpdate]
) -> ScenarioUpdate:
    """Read a file for a scenario whose table an earlier release may have read.

    `load_source` puts the rows in the scenario, unless the file is that table and needs a migration.
    """
    old = scenario.source
    differences: list[Finding] = []
    if format_1.is_source_marked(old):
        source, differences = format_1.reopen_source(scenario, file, name)
        if differences or old.is_pending or old.name == name:
            new, findings = adapt_to_table(scenario, scenario.replace(source=source, left_out=()))
            return new, [*differences, *findings]
    else:
        source = reopen_source(scenario, file, name)
    if old.is_partial or old.name == name or old.fingerprint == source.fingerprint:
        if update := migrate_reading(scenario, source):
            return update
        scenario, differences = format_2.archive_rescaled_values(scenario, source)
    new, findings = load_source(scenario, source)
    return new, [*differences, *findings]
