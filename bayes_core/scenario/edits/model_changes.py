"""These edits change a scenario's formula or data, keep what still applies, and archive the rest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formula import formula_builder
from bayes_core.formula.terms import Formula
from bayes_core.io.reading_options import ReadingOptions
from bayes_core.io.types.number_notation import parse_number_input
from bayes_core.scenario.edits import column_renaming, prior_archive
from bayes_core.scenario.edits.initial_formula import suggest_formula
from bayes_core.scenario.edits.prior_transfer import ScenarioUpdate as ScenarioUpdate
from bayes_core.scenario.edits.prior_transfer import transfer_prior
from bayes_core.scenario.edits.remembered_tables import (
    MODEL_FIELDS,
    find_table_settings,
    store_table_settings,
)
from bayes_core.scenario.edits.table_matching import adapt_to_table
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.analysis_settings import ModelSettings
from bayes_core.scenario.schema.data_source import Range, Source, compute_fingerprint
from bayes_core.scenario.schema.table_settings import TableSettings
from bayes_core.scenario.storage import migrations
from bayes_core.scenario.study_planning import freeze_plan


def create_initial_scenario(source: Source) -> Scenario:
    """Return a scenario for `source` with a suggested formula and the noninformative prior."""
    return Scenario(source=source, formula=suggest_formula(source.load().table), informative=False)


def with_formula(scenario: Scenario, formula: str) -> ScenarioUpdate:
    """Change the formula, and transfer the prior to it.

    Raises InputError if `formula` does not fit the data. A formula that is blocked only by an unresolved
    issue in the table is accepted, so that the user can be asked to resolve the issue.
    """
    return transfer_prior(scenario, scenario.replace(formula=formula, unmatched=()))


def swap_reference_fit(scenario: Scenario) -> ScenarioUpdate:
    """Swap the current fit with the reference fit, `pinned`.

    Raises InputError if the reference fit's model does not fit the data.
    """
    reference = scenario.as_pinned()
    # The transfer updates the questions. It may also alter the prior, so the pinned prior is reapplied.
    new, findings = transfer_prior(scenario, reference)
    new = new.as_pinned().replace(pinned=scenario.with_pin().pinned)
    return new, [finding for finding in findings if not finding.kind.startswith("noise")]


def with_file(scenario: Scenario, file: bytes, name: str) -> ScenarioUpdate:
    """Replace the data with the contents of `file`, reusing any settings stored for that file."""
    old, fingerprint = scenario.source, compute_fingerprint(file)
    if fingerprint != old.fingerprint and (settings := find_table_settings(scenario, fingerprint)):
        new, findings = with_source(scenario, Source.read(file, name, settings.options))
        # A study that was awaiting its data keeps its own model.
        return (new, findings) if old.is_partial else _restore_settings(new, findings, settings)
    return migrations.reopen_file(scenario, file, name, with_source)


def with_reading(scenario: Scenario, source: Source) -> ScenarioUpdate:
    """Attach `source`, whose rows the scenario awaits, and report any change in how its file is read."""
    return migrations.migrate_reading(scenario, source) or (scenario.replace(source=source), [])


def with_options(scenario: Scenario, options: ReadingOptions) -> ScenarioUpdate:
    """Reread the scenario's file with `options`, keeping the formula and the prior where they still fit."""
    old = scenario.source
    if options.sheet not in (None, old.options.sheet):
        return _with_sheet(scenario, options)
    source = old.reread(options)
    recodings = {
        name: column_options.recode
        for name, column_options in options.columns.items()
        if column_options.recode
    }
    new = column_renaming.recode_levels(scenario.replace(source=source), recodings)
    old_names, new_names = old.load().names, source.load().names
    if scenario.hide_responses and any(parse_number_input(name) for name in set(new_names) - set(old_names)):
        raise InputError(
            "That would take a line of numbers as the columns' names, and so could show a hidden response. "
            "Choose another line, or reveal the responses first."
        )
    if source.options.sheet != old.options.sheet:
        return adapt_to_table(scenario, new.replace(left_out=()))
    if len(old_names) != len(new_names):
        return adapt_to_table(scenario, new)
    name_pairs = zip(old_names, new_names, strict=True)
    renamed_columns = {old_name: new_name for old_name, new_name in name_pairs if old_name not in new_names}
    new = column_renaming.rename_columns(new, renamed_columns)
    if scenario.unmatched or scenario.is_awaiting_file:
        return new, []
    # A change of column options must raise if it breaks the formula, rather than replace the formula.
    return transfer_prior(new, new) if options.columns != old.options.columns else adapt_to_table(new, new)


def _with_sheet(scenario: Scenario, options: ReadingOptions) -> ScenarioUpdate:
    """Switch to another sheet of the same file, restoring any settings stored for that sheet."""
    settings = find_table_settings(scenario, scenario.source.fingerprint, options.sheet)
    source = scenario.source.reread(settings.options if settings else options)
    new = store_table_settings(scenario).replace(source=source, left_out=())
    return _restore_settings(*adapt_to_table(scenario, new), settings)


def _restore_settings(
    scenario: Scenario, findings: list[Finding], settings: TableSettings | None
) -> ScenarioUpdate:
    """Return the scenario with the model and rows of `settings`, unless they show a hidden response."""
    # A model that was chosen with every column visible may have the hidden response as a predictor.
    if settings is None or (scenario.hide_responses and not settings.hide_responses):
        return scenario, findings
    restored = scenario.replace(**{name: getattr(settings, name) for name in MODEL_FIELDS}, unmatched=())
    formula = column_renaming.try_parse_formula(restored)
    if formula is None or set(scenario.hidden_columns) & {*formula.predictors, *restored.row_columns}:
        return scenario, findings
    try:
        restored, transfer_findings = transfer_prior(scenario, restored)
    except InputError:
        return scenario, findings
    retained = [
        finding
        for finding in findings
        if finding.kind in ("set aside", "taken back", "cases removed", "prior off")
    ]
    return restored, [*retained, *transfer_findings, Finding("settings restored")]


def with_source(scenario: Scenario, source: Source) -> ScenarioUpdate:
    """Replace the data with `source`, keeping the formula if it fits.

    The prior is switched off unless `source` belongs to the same study as the old data.
    """
    old, findings = scenario.source, list[Finding]()
    scenario = freeze_plan(scenario, scenario) if old.ranges else store_table_settings(scenario)
    is_same_file = bool(old.fingerprint) and old.fingerprint == source.fingerprint
    is_same_table = bool(old.digest) and source.digest == (old.whole_digest or old.digest)
    if scenario.left_out and not (is_same_file and old.options.sheet == source.options.sheet):
        scenario, findings = scenario.replace(left_out=()), [Finding("rows put back")]
    if is_same_table:
        return scenario.replace(source=source), findings
    is_same_study = old.is_partial or is_same_file or old.name == source.name
    new = scenario.replace(
        source=source,
        informative=scenario.informative and is_same_study,
        weak=scenario.weak and is_same_study,
    )
    if old.digest and old.is_partial and not is_same_file:
        findings.append(Finding.from_values("other rows", file=old.name))
    if not (old.is_partial or is_same_file):
        for name, secondary_source in scenario.other_tables.items():
            findings.append(Finding.from_values("cases removed", file=secondary_source.name))
            new = new.replace(**{name: None})
    if old.ranges:
        new = column_renaming.with_reference_levels(new, _get_planned_references(scenario))
    new, adaptation_findings = adapt_to_table(scenario, new)
    findings = [*dict.fromkeys(findings), *adaptation_findings]
    if new.guesses and not new.informative and not is_same_study:
        findings.append(Finding("prior off"))
    return new, findings


def with_ranges(
    scenario: Scenario, response: str, ranges: Sequence[Range], names: Mapping[str, str] | None = None
) -> ScenarioUpdate:
    """Replace the data with predictor `ranges`, keeping the prior and the terms of remaining predictors.

    `names` maps the old names of the response and of existing ranges to their new names.
    """
    source = Source(ranges=tuple(ranges))
    formula = Formula.from_columns(response)
    scenario = column_renaming.rename_columns(scenario, names or {})
    planned_levels = {
        predictor_range.name: predictor_range.levels for predictor_range in scenario.source.ranges
    }
    new = store_table_settings(scenario).replace(
        source=source,
        informative=True,
        unmatched=(),
        left_out=(),
        planning=scenario.planning.replace(planned=None),
    )
    if not planned_levels:
        new = new.replace(uploaded_cases=None, test_rows=None, weights=None, filters=(), pinned=None)
    if scenario.source.example:
        scenario = new = prior_archive.archive_and_clear_prior(scenario, new).replace(models=ModelSettings())
    elif (old := column_renaming.try_parse_formula(scenario)) and old.response.column == response:
        formula = old
    formula = formula_builder.with_predictors(formula, [predictor_range.name for predictor_range in ranges])
    for predictor_range in ranges:
        if predictor_range.levels != planned_levels.get(predictor_range.name, ()):
            formula = formula_builder.with_predictor_form(
                formula, predictor_range.name, "C" if predictor_range.levels else ""
            )
    new, match_findings = column_renaming.match_level_spellings(new.replace(formula=str(formula)))
    new, transfer_findings = transfer_prior(scenario, new)
    return new, match_findings + transfer_findings


def _get_planned_references(scenario: Scenario) -> dict[str, str]:
    """Return the reference level of each planned categorical predictor, since data may reorder levels."""
    with suppress(InputError):
        levels = scenario.data.design.levels
        return {
            predictor_range.name: levels[predictor_range.name][0]
            for predictor_range in scenario.source.ranges
            if predictor_range.name in levels
        }
    return {}
