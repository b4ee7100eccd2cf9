"""The module stores the reading options and model of each file and sheet, for when it is reopened."""

from bayes_core import limits
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.table_settings import TableSettings

MODEL_FIELDS = ("model_specification", "left_out", "models", "picture", "pinned")


def store_table_settings(scenario: Scenario) -> Scenario:
    """Return the scenario with the settings of its current file added to `table_settings`."""
    source = scenario.source
    if not source.fingerprint or source.is_partial or scenario.unmatched:
        return scenario
    settings = TableSettings(
        identity=source.identity,
        fingerprint=source.fingerprint,
        hide_responses=scenario.hide_responses,
        options=source.options,
        **{name: getattr(scenario, name) for name in MODEL_FIELDS},
    )
    others = [other for other in scenario.table_settings if other.identity != settings.identity]
    return scenario.replace(table_settings=[*others, settings][-limits.MAX_TABLE_SETTINGS :])


def find_table_settings(
    scenario: Scenario, fingerprint: str, sheet: str | None = None
) -> TableSettings | None:
    """Return any settings stored for a file's `sheet`, or for its last open sheet if `sheet` is None."""
    matches = (
        settings
        for settings in reversed(scenario.table_settings)
        if settings.fingerprint == fingerprint and sheet in (None, settings.options.sheet)
    )
    return next(matches, None)
