"""The module transfers a prior and its settings to a new formula, and reports what cannot be kept."""

from contextlib import suppress
from functools import partial

from bayes_core.elicitation.plug_in_calibration import Z_95
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.formula.formula_parser import parse_response
from bayes_core.formula.response import Response
from bayes_core.formula.terms import INTERCEPT
from bayes_core.scenario.edits import (
    column_renaming,
    experts,
    interview,
    prior_archive,
    prior_edits,
    row_edits,
)
from bayes_core.scenario.edits.row_edits import ScenarioUpdate as ScenarioUpdate
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.archived_prior import ArchivedPrior


def transfer_prior(old: Scenario, new: Scenario) -> ScenarioUpdate:
    """Adapt the prior and settings of `new` to its formula, which may differ from that of `old`.

    Raises InputError if the formula does not fit the table of `new`.
    """
    findings: list[Finding] = []
    if prior_archive.get_response_column(new) in new.row_columns:
        new, findings = row_edits.prune_weights_and_filters(new)
    data = None if new.unresolved_issue else new.data
    new, response_findings = _apply_response_change(old, new)
    findings += response_findings
    if data is None:
        return new, findings
    if old.formula != new.formula:
        new = experts.map_judgements(new, interview.update_overlap_adjustment)
    if unfinished := new.unfinished:
        missing_by_guess = (
            new.find_missing_predictors(new.guesses[i].case, new.guesses[i].baseline) for i in unfinished
        )
        names = dict.fromkeys(name for missing in missing_by_guess for name in missing)
        if names and not column_renaming.find_unknown_levels(new):
            findings.append(Finding.from_values("values needed", names, unfinished))
    known_terms, settings = set(data.design.term_names), new.models
    if data.design.formula.intercept:
        known_terms.add(INTERCEPT)
    always = [term for term in settings.always if term in known_terms]
    among = [terms for terms in settings.among if known_terms.issuperset(terms)]
    if len(always) < len(settings.always) or len(among) < len(settings.among):
        findings.append(Finding("terms removed"))
    return _prune_picture_settings(new).with_models(always=always, among=among), findings


def _prune_picture_settings(scenario: Scenario) -> Scenario:
    """Remove picture settings for columns and levels outside the model, so that links do not expose them."""
    picture, predictors = scenario.picture, scenario.data.design.predictors
    usable = set(predictors) - set(scenario.find_missing_predictors(picture.held))
    return scenario.with_picture(
        along=picture.along if picture.along in predictors else None,
        by=picture.by if picture.by in ("", *predictors) else None,
        held={name: value for name, value in picture.held.items() if name in usable},
    )


def _apply_response_change(old: Scenario, new: Scenario) -> ScenarioUpdate:
    """Switch priors if the response column changed, and rescale b if the response's scale changed."""
    response, findings = parse_response(new.formula), list[Finding]()
    origin: Scenario | ArchivedPrior = old
    if prior_archive.get_response_column(old) != response.column:
        new = prior_archive.archive_and_clear_prior(old, new)
        if new.set_aside != old.set_aside:
            findings.append(Finding.from_values("set aside", [prior_archive.get_response_column(old)]))
        archive_key = new.source.example, response.column
        matching_entries = (
            archived
            for archived in reversed(new.set_aside)
            if (archived.example, prior_archive.get_response_column(archived)) == archive_key
        )
        entry = next(matching_entries, None)
        if entry is None:
            return new, findings
        origin, new = entry, prior_archive.restore_entry(new, entry, prior_only=True)
        findings.append(Finding.from_values("taken back", [response.column]))
    if (old_response := parse_response(origin.formula)).form == response.form:
        return new, findings
    stale_indices = [i for i, guess in enumerate(new.guesses) if guess.is_stale(response)]
    has_stale_thresholds = any(question.is_stale(response) for question in new.questions)
    if stale_indices or has_stale_thresholds:
        findings.append(
            Finding.from_values(
                "stated otherwise", [response.column], stale_indices, thresholds=has_stale_thresholds
            )
        )
    had_variance_priors = [bool(judgements.a or judgements.b) for judgements in new.all_judgements]
    new = experts.map_judgements(new, partial(_rescale_variance_prior, old_response=old_response))
    if any(
        had_prior and not judgements.a
        for had_prior, judgements in zip(had_variance_priors, new.all_judgements, strict=True)
    ):
        findings.append(Finding.from_values("noise dropped", [response.format_label()]))
    if any(judgements.a for judgements in new.all_judgements):
        findings.append(Finding.from_values("noise rescaled", [response.format_label()]))
    return new, findings


def _rescale_variance_prior(scenario: Scenario, old_response: Response) -> Scenario:
    """Rescale σ₀ in proportion to the distance from the mean to the largest realistic value.

    If that is not possible, a and b are set to 0.
    """
    mean = scenario.reference_mean
    residual_sd = prior_edits.get_residual_sd(scenario)
    new_response = parse_response(scenario.formula)
    with suppress(InputError):
        if mean is not None and residual_sd is not None and scenario.a:
            largest = scenario.largest
            if largest is None:
                largest = float(old_response.invert(old_response.apply_scalar(mean) + Z_95 * residual_sd))
            old_distance, new_distance = (
                transform.apply_scalar(largest) - transform.apply_scalar(mean)
                for transform in (old_response, new_response)
            )
            if old_distance > 0:
                rescaled_sd = residual_sd * new_distance / old_distance
                return interview.calibrate_intervals(
                    prior_edits.with_residual_sd(scenario, rescaled_sd, 2 * scenario.a)
                )
    return scenario.replace(a=0.0, b=0.0)
