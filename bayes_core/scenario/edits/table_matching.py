"""These edits adapt a formula and its prior to another table.

Column names are matched automatically or by the user. Failing that, a suggested formula replaces the model.
"""

from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formula import formula_builder
from bayes_core.formula.formula_parser import parse_formula
from bayes_core.formula.terms import Formula
from bayes_core.scenario.edits import column_renaming, prior_archive, row_edits
from bayes_core.scenario.edits.initial_formula import is_bounded_numeric, suggest_formula
from bayes_core.scenario.edits.prior_transfer import ScenarioUpdate, transfer_prior
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.analysis_settings import ModelSettings, PictureSettings
from bayes_core.scenario.schema.archived_prior import ArchivedPrior
from bayes_core.scenario.schema.study_description import Planning, Study

# This placeholder names a hidden response until the user identifies its column.
UNNAMED_RESPONSE = "response"


def adapt_to_table(old: Scenario, new: Scenario) -> ScenarioUpdate:
    """Adapt `new` to its table, which differs from that of `old`.

    The prior is kept if the table is compatible with the formula, and archived otherwise.
    """
    new = new.replace(unmatched=())
    is_expected = old.source.is_partial and old.has_user_content
    if not old.source.example and (is_expected or _is_table_compatible(new)):
        return _reconcile_columns(new)
    new, findings = _archive_analysis(old, new)
    # An earlier formula, or an example's, might have the hidden response as a predictor.
    if new.hide_responses:
        return _with_suggested_formula(new), findings
    if resumed := _resume_archived_prior(new):
        new, model_findings = resumed
    elif _is_table_compatible(new):
        new, model_findings = _reconcile_columns(new)
    else:
        new, model_findings = _with_suggested_formula(new), []
    return new, findings + model_findings


def with_column_match(scenario: Scenario, name: str, column: str | None) -> ScenarioUpdate:
    """Map the unmatched `name` to `column`. A `column` of None means that the table has no such column."""
    formula = scenario.parsed_formula
    new = scenario.replace(unmatched=[other for other in scenario.unmatched if other != name])
    if column is not None:
        new = column_renaming.rename_columns(new, {name: column})
    elif name in formula.predictors:
        remaining = [other for other in formula.predictors if other != name]
        new = new.replace(formula=str(formula_builder.with_predictors(formula, remaining)))
    elif not scenario.hide_responses:
        return with_new_model(scenario)
    if name == UNNAMED_RESPONSE and not formula.terms:
        if resumed := _resume_archived_prior(new, column or name):
            return resumed
        new = _with_suggested_formula(new, column or name)
    return (new, []) if new.unmatched else _ensure_valid_formula(new)


def with_new_model(scenario: Scenario) -> ScenarioUpdate:
    """Archive the prior, and replace the model with a suggested formula for the scenario's table."""
    new, findings = _archive_analysis(scenario, scenario)
    return _with_suggested_formula(new), findings


def with_archived_prior(scenario: Scenario, entry: ArchivedPrior) -> ScenarioUpdate:
    """Restore the formula and prior of the archived `entry`, and apply them to the current response."""
    new = prior_archive.restore_entry(prior_archive.archive_and_clear_prior(scenario, scenario), entry)
    new = column_renaming.rename_columns(
        new, {prior_archive.get_response_column(entry): prior_archive.get_response_column(scenario)}
    )
    return _reconcile_columns(new.replace(informative=True))


def _resume_archived_prior(scenario: Scenario, response: str | None = None) -> ScenarioUpdate | None:
    """Restore the latest archived prior that is compatible with the table, or return None.

    Priors of examples are skipped, and so are those for another response if `response` is given.
    """
    for entry in reversed(scenario.set_aside):
        is_candidate = entry.example is None and response in (None, prior_archive.get_response_column(entry))
        if is_candidate and _is_table_compatible(resumed := prior_archive.restore_entry(scenario, entry)):
            new, findings = _reconcile_columns(resumed)
            return new, [
                Finding.from_values("taken back", [prior_archive.get_response_column(new)]),
                *findings,
            ]
    return None


def _archive_analysis(old: Scenario, new: Scenario) -> ScenarioUpdate:
    is_user_prior = prior_archive.has_user_input(old, old.source.example)
    new = prior_archive.archive_and_clear_prior(old, new).replace(
        informative=False,
        weak=False,
        weights=None,
        filters=(),
        set_aside_filters=(),
        pinned=None,
        study=Study(),
        planning=Planning(),
        models=ModelSettings(),
        picture=PictureSettings(),
    )
    if not is_user_prior:
        return new, []
    return new, [Finding.from_values("set aside", [prior_archive.get_response_column(old)])]


def _find_absent_columns(scenario: Scenario, formula: Formula) -> list[str]:
    response = [] if scenario.source.ranges else [formula.response.column]
    return [name for name in (*response, *formula.predictors) if name not in scenario.source.load().names]


def _is_table_compatible(scenario: Scenario) -> bool:
    """Return whether the table has the formula's response, or most of the columns that it names."""
    scenario = column_renaming.match_column_spellings(scenario)[0]
    try:
        # With no columns given, a `.` in the formula expands to no terms.
        formula = parse_formula(scenario.formula, (), allow_unknown_columns=True)
    except InputError:
        return prior_archive.get_response_column(scenario) in scenario.source.load().names
    absent = _find_absent_columns(scenario, formula)
    return formula.response.column not in absent or len(absent) < (1 + len(formula.predictors)) / 2


def _reconcile_columns(scenario: Scenario) -> ScenarioUpdate:
    """Match column names where that is unambiguous, and list the rest in `unmatched`.

    If no user content or hidden response depends on the absent columns, the formula is replaced instead.
    """
    new, findings = column_renaming.match_column_spellings(scenario)
    formula = column_renaming.try_parse_formula(new)
    absent = _find_absent_columns(new, formula) if formula else []
    if absent and (
        new.has_user_content or (new.hide_responses and prior_archive.get_response_column(new) in absent)
    ):
        return new.replace(formula=str(formula), unmatched=absent), findings
    new, formula_findings = _ensure_valid_formula(new)
    return new, findings + formula_findings


def _ensure_valid_formula(scenario: Scenario) -> ScenarioUpdate:
    """Replace the formula with a suggested one if it does not fit the table."""
    new, findings = column_renaming.match_level_spellings(scenario)
    new, row_findings = row_edits.prune_weights_and_filters(new)
    findings += row_findings
    if error := _get_formula_error(new):
        table, response = new.source.load().table, prior_archive.get_response_column(new)
        if response not in table or not is_bounded_numeric(table[response]):
            return with_new_model(new)
        findings.append(Finding.from_values("formula replaced", formula=new.formula, cause=error))
        new = _with_suggested_formula(new, response)
    new, transfer_findings = transfer_prior(new, new)
    return new, findings + transfer_findings


def _with_suggested_formula(scenario: Scenario, response: str | None = None) -> Scenario:
    """Set a suggested formula, leaving the response unmatched if it is hidden and `response` is None.

    A wrong automatic choice could make the hidden response a predictor, which would reveal it.
    """
    if response is None and scenario.hide_responses:
        return scenario.replace(formula=f"{UNNAMED_RESPONSE} ~ 1", unmatched=[UNNAMED_RESPONSE])
    hidden = [name for name in scenario.hidden_columns if name != response]
    table = scenario.source.load().table.drop(columns=hidden, errors="ignore")
    return scenario.replace(formula=suggest_formula(table, response), unmatched=())


def _get_formula_error(scenario: Scenario) -> InputError | None:
    """Return the error if the formula does not fit the data, ignoring unresolved issues in the table."""
    try:
        _ = scenario.data
    except InputError as error:
        return None if error.question else error.with_traceback(None)
    return None
