"""The module reads a file with the options that a scenario used for it, or for an earlier version of it."""

from contextlib import suppress

from bayes_core.errors import InputError
from bayes_core.formula.formula_parser import parse_response
from bayes_core.io.reading_options import ReadingOptions
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import Source, compute_fingerprint


def reopen_source(scenario: Scenario, file: bytes, name: str) -> Source:
    """Read `file` with those of the scenario's reading options that apply to it."""
    old = scenario.source
    if old.fingerprint and old.fingerprint == compute_fingerprint(file):
        return Source.read(file, name, old.options)
    if old.digest and (old.is_partial or old.name == name):
        # The file was edited, so its lines may have moved, and it may have been saved in another way.
        columns = {
            name: options.replace(decimal=None, day_first=None)
            for name, options in old.options.columns.items()
        }
        retained_options = ReadingOptions(
            sheet=old.options.sheet, missing=old.options.missing, columns=columns
        )
        with suppress(InputError):
            return Source.read(file, name, retained_options)
    if old.options.sheet:
        # A copy of the workbook under another name should not lose the model by opening at its first sheet.
        with suppress(InputError):
            source = Source.read(file, name, ReadingOptions(sheet=old.options.sheet))
            if parse_response(scenario.formula).column in source.load().names:
                return source
    return Source.read(file, name)
