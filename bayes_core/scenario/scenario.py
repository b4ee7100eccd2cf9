"""The Scenario class, which holds all of a user's choices as one immutable value."""

from typing import Any

import pandas as pd

from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.errors import InputError
from bayes_core.findings import Finding
from bayes_core.inference import compare, fit
from bayes_core.model_selection.model_comparison import ModelComparison
from bayes_core.rich_display import Block, ReprMixin
from bayes_core.scenario.derived_prior import ScenarioWithPrior
from bayes_core.scenario.name_matching import find_similar_columns
from bayes_core.scenario.prior_findings import collect_prior_findings, collect_result_findings
from bayes_core.scenario.prior_log.log_updates import log_changes, sync_log
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.scoring_rows import ScoringRows, select_scoring_rows
from bayes_core.scenario.secondary_tables import match_table
from bayes_core.scenario.study_planning import freeze_plan


class Scenario(ReprMixin, ScenarioWithPrior):
    """An immutable analysis: the data, the formula, the judgements and the settings.

    All arguments are keyword arguments, and only `source` and `formula` are required. Each is also a
    read-only attribute and an argument of `replace`. Incomplete entries are stored, and validated on use.

    The arguments from `guesses` to `saw_responses` are the judgements of the selected person: the expert at
    index `speaker`, or else the group.

    Parameters
    ----------
    source : Source
        The data: an example, a table, or only the predictors' ranges.
    formula : str
        The model formula, such as "mpg ~ wt + hp".
    level : float
        The probability of credible intervals, from 0.01 to 0.9999. The default is 0.95.
    hide_responses : bool
        Whether the responses are hidden, so that they cannot influence the prior.
    hidden_columns : sequence of str
        The earlier response columns that are still hidden.
    weights : str or None
        The column that holds the rows' weights.
    filters : sequence of Filter
        The conditions that select the rows.
    left_out : sequence of int
        The rows that the model excludes, by their line numbers in the source's file.
    unmatched : sequence of str
        The names in the formula that have yet to be matched with columns.
    informative, weak : bool
        The choice of prior. If `informative` (the default), the judgements define it. Otherwise they are
        retained, and the prior is weakly informative if `weak`, or else noninformative.
    guesses : sequence of Guess
        The pseudo-observations.
    a, b : float
        The shape and rate of the gamma prior on the precision 1/σ². Both default to 0.
    noise_at, largest : float or None
        The elicited residual variation: `largest` is the largest realistic response where the mean response
        is `noise_at`.
    is_inferred : bool
        Whether `largest` was computed from `a` and `b` instead of elicited.
    noise_worth : float
        The effective sample size of the judgement on the residual variation. The default is 10.
    noise_note : str
        The rationale for that judgement.
    noise_earlier : sequence of Revision
        The revisions of that judgement.
    saw_responses : bool or None
        Whether the responses had been shown before any change of these judgements, or None if unknown.
    experts : sequence of Expert
        The named experts, each with their judgements.
    speaker : int or None
        The index of the selected expert, or None for the group.
    consensus : ExpertJudgements
        The group's judgements, which are the only ones if there are no experts.
    pooled : bool
        Whether the prior is the experts' linear pool (the default) instead of `consensus`.
    robust : float
        The weight of the robust mixture component, from 0 (the default) to 1.
    log : PriorLog
        The log of changes to the prior, and of when the responses were shown.
    study : Study
        The description of the study.
    planning : Planning
        The settings for sample size planning.
    invitation, respondent : str
        In a remote expert's copy, the expert's key and name. Links omit the name.
    answered_at : datetime or None
        In a remote expert's copy, the time of the last change, with a time zone.
    models : ModelSettings
        The settings of model comparison.
    new_cases : sequence of mapping
        The typed cases to predict, each with values by predictor name.
    uploaded_cases : Source or None
        A table of cases to predict instead of `new_cases`.
    threshold : float or None
        The response value whose exceedance probability is reported with the predictions.
    averaged : bool
        Whether predictions are averaged over models.
    questions : sequence of Question
        The questions about coefficients and contrasts.
    pinned : ReferenceFit or None
        The formula, rows and prior of an earlier fit, for comparison. `with_pin` sets it.
    test_rows : Source or None
        A table on which fits are scored.
    filter_test_rows : bool
        Whether test rows outside the filters are excluded from scoring.
    lessons : sequence of Lesson
        The lessons on this scenario.
    picture : PictureSettings
        The settings of the Explore page's chart.
    set_aside : sequence of ArchivedPrior
        The archived priors, each with its formula and settings.
    set_aside_filters : sequence of Filter
        The archived filters, which no longer apply to the table or the response.
    table_settings : sequence of TableSettings
        The reading options, model and excluded rows of sheets and files that were open earlier.

    Raises
    ------
    InputError
        If an argument is unknown, missing, of the wrong type or outside its limits.
    """

    @property
    def scoring_rows(self) -> ScoringRows | None:
        """The test rows to score, with findings on those excluded, or None if none are loaded."""
        return select_scoring_rows(self, self.test_rows) if self.test_rows and self.test_rows.rows else None

    @property
    def test_table(self) -> pd.DataFrame | None:
        """A copy of the scored test rows, with the data's column names and types, or None."""
        return rows.table if (rows := self.scoring_rows) else None

    @property
    def cases(self) -> pd.DataFrame:
        """The cases to predict, indexed from 1: `uploaded_cases`, or else the complete `new_cases`.

        Uploaded cases have all their file's columns, except responses that are hidden.
        """
        if self.uploaded_cases is None:
            complete_cases = {
                i: case for i, case in enumerate(self.new_cases, 1) if not self.find_missing_predictors(case)
            }
            return pd.DataFrame(
                list(complete_cases.values()), list(complete_cases), self.data.design.predictors
            )
        table = match_table(self, self.uploaded_cases)
        responses = [self.data.response.column, *self.hidden_columns] if self.hide_responses else []
        hidden = [name for response in responses for name in find_similar_columns(response, table.columns)]
        return table.drop(columns=hidden).set_axis(pd.RangeIndex(1, len(table) + 1))

    @property
    def findings(self) -> list[Finding]:
        """The findings on omitted judgements, and on their replacement by the weak prior or the g-prior."""
        return collect_prior_findings(self)

    @property
    def model_options(self) -> dict[str, Any]:
        """The keyword arguments for `bayes_core.compare` that `models` specifies."""
        settings = self.models
        can_free_intercept = self.coefficient_prior.can_drop_intercept and self.data.design.formula.intercept
        model_prior = settings.inclusion if settings.model_prior == "bernoulli" else settings.model_prior
        return {
            "model_prior": model_prior,
            "heredity": settings.heredity,
            "always": list(settings.always),
            "free_intercept": settings.free_intercept and can_free_intercept,
            "among": [list(terms) for terms in settings.among] or None,
            "method": settings.method,
            "seed": settings.seed,
        }

    def _build_repr_blocks(self) -> list[Block]:
        blocks: list[Block] = [f"Scenario on {self.source.title}: {self.formula}"]
        try:
            suffix = ", with no responses in view" if self.is_blind else ""
            blocks.append(f"{self.data.describe_rows()}{suffix}.")
            if self.question:
                blocks.append(f"The question: {self.question.format_title(self.data.design)}.")
            blocks += self.prior._build_repr_blocks() if self.prior else ["The prior is noninformative."]
        except InputError as error:
            blocks.append(str(error))
        return [*blocks, *(f"A lesson: {lesson.title}" for lesson in self.lessons)]

    def fit(self) -> Fit:
        """Compute the posterior from the scenario's data and prior.

        Returns
        -------
        Fit
            The result of `bayes_core.fit`. Its `notes` name any judgements that the prior omits.

        Raises
        ------
        InputError
            If the responses are hidden or absent, or the formula or the prior is invalid for the data.
        """
        findings = (finding for finding in collect_result_findings(self) if finding.kind != "g-prior instead")
        return fit(self.regression, self.prior).with_findings(findings)

    def compare(self) -> ModelComparison:
        """Compare the formula's submodels under the settings in `models`.

        Returns
        -------
        ModelComparison
            The result of `bayes_core.compare`. Its `notes` say if another prior replaces the elicited one.

        Raises
        ------
        InputError
            If the responses are hidden or absent, or the settings are invalid for the data.
        """
        comparison = compare(self.regression, self.coefficient_prior, **self.model_options)
        return comparison.with_findings(collect_result_findings(self) if self.models.prior == "own" else ())

    def revealed(self) -> Scenario:
        """Return a copy whose responses are visible.

        If the scenario has responses, the reveal is logged and the planned sample size is frozen.

        Returns
        -------
        Scenario
            A copy with `hide_responses` False and no `hidden_columns`.
        """
        new = self.replace(hide_responses=False, hidden_columns=())
        snapshot = self.log.snapshot
        if snapshot and snapshot.ranges and not self.source.ranges:  # `replace` supplied the data.
            new = freeze_plan(self.replace(source=Source(ranges=snapshot.ranges)), new)
        elif self.hide_responses and not self.source.ranges:
            new = freeze_plan(self, new)
        return log_changes(new.replace(log=sync_log(self).log))
