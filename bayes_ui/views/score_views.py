"""These views score a fit, alone and against the pinned fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

import bayes_core as bc
from bayes_core.app_api import Fit, format_interval, format_number, format_percent, format_probability
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import MAX_NAME_LENGTH, Intervals, build_interval_chart
from bayes_ui.charts.label_fitting import abbreviate_names
from bayes_ui.views import question_views

FIT_LABELS = ("This fit", "Pinned")
_WINNER_MESSAGES = {
    "first": "This fit predicts better.",
    "second": "The pinned fit predicts better.",
    None: "That is too close to tell them apart.",
}


def _format_residual_sd(posterior: Fit, sigma: float) -> str:
    """Format `sigma` in the response's units, as a factor for a log response, or on the square-root scale."""
    response = posterior.data.response
    text = format_number(float(response.difference_transform.invert(sigma)))
    return {"": text, "log": f"a factor of {text}", "sqrt": f"{text} in its square root"}[response.function]


def summarize_fit(posterior: Fit) -> str:
    """Return a sentence with the estimates of R² and the residual standard deviation."""
    r_squared, sigma = posterior.r_squared()["estimate"], posterior.sigma()["estimate"]
    return f"R² is {r_squared:.2f}, and the noise σ is {_format_residual_sd(posterior, sigma)}."


def _describe_prior(scenario: bc.Scenario) -> str:
    return scenario.prior.describe_briefly() if scenario.prior else "noninformative"


def _describe_fit(scenario: bc.Scenario, posterior: Fit) -> dict[str, str]:
    r_squared = posterior.r_squared(scenario.level)
    level = scenario.level
    summary = {"model": scenario.formula}
    for contrast in question_views.encode_answerable_questions(scenario, [scenario.question]).values():
        estimate, lower, upper, tail_probability = posterior.evaluate_contrasts([contrast], level)[:, 0]
        side = "below" if contrast.is_below else "above"
        tail_text = f"{format_probability(tail_probability)} {side} {format_number(contrast.threshold, 6)}"
        summary["your question"] = (
            f"{format_number(estimate)} ({format_interval(lower, upper)}), a {contrast.measure}; {tail_text}"
        )
    return summary | {
        "R²": f"{r_squared['estimate']:.2f} ({r_squared['lower']:.2f} to {r_squared['upper']:.2f})",
        "noise σ": _format_residual_sd(posterior, posterior.sigma()["estimate"]),
    }


def _format_scores(kind: str, scores: pd.Series) -> dict[str, str]:
    formatted = {
        f"{kind} error": format_number(scores["rmse"]),
        f"{kind} log score": format_number(scores["log_score"], 4),
    }
    if "coverage" in scores:
        formatted["test rows inside their intervals"] = format_percent(scores["coverage"])
    return formatted


def _describe_comparison(kind: str, comparison: bc.FitComparison) -> list[str]:
    difference, error = comparison.difference, comparison.error
    if math.isnan(difference):
        return [f"{kind}: {note}" for note in comparison.notes]
    conclusion = _WINNER_MESSAGES[comparison.winner]
    difference_text = (
        f"{format_number(abs(difference))} {'above' if difference >= 0 else 'below'} the pinned fit's"
    )
    description = (
        f"this fit's log score is {difference_text}, "
        f"with a standard error of {format_number(error, 2)}. {conclusion}"
    )
    verdict = "the two fits score the same." if comparison.is_tie else description
    return [" ".join([f"{kind}: {verdict}", *comparison.notes])]


@dataclass(frozen=True)
class FitScores:
    """The scores of the current fit and of any pinned fit.

    `table` holds formatted text, with a column for each of `fit_count` fits. `coefficients` has the tables
    of the fits whose response is on the first fit's scale. `verdicts` holds the comparisons and notes, and
    `error_messages` says what could not be scored.
    """

    fit_count: int
    coefficients: list[pd.DataFrame]
    table: pd.DataFrame
    verdicts: list[str]
    error_messages: list[str]

    @classmethod
    def from_scenario(cls, scenario: bc.Scenario) -> FitScores:
        """Score the fits by leave-one-out prediction, and on the test rows if there are any."""
        fits = [bc.fit(scenario.regression, scenario.prior)]
        error_messages: list[str] = []
        verdicts: list[str] = []
        scenarios = [scenario]
        if scenario.pinned:
            scenarios.append(scenario.as_pinned())
            try:
                fits.append(scenarios[1].fit())
            except bc.InputError as error:
                error_messages.append(f"The pinned choices do not fit these data. {error}")
        columns = list(map(_describe_fit, scenarios, fits, strict=False))
        for kind in ("leave-one-out", "test"):
            try:
                selected = scenario.scoring_rows if kind == "test" else None
                if kind == "test" and selected is None:
                    break
                test = selected.table if selected else None
                if selected:
                    verdicts += selected.notes
                scores_by_fit, comparison = _compute_scores(fits, test, scenario.level)
            except bc.InputError as error:
                error_messages.append(f"No {kind} score. {error}")
                continue
            if comparison:
                verdicts += _describe_comparison(kind.capitalize(), comparison)
            for column, scores in zip(columns, scores_by_fit, strict=True):
                column |= _format_scores(kind, scores)
                if test is not None:
                    column["test rows"] = str(scores.name)
        for column, fit_scenario in zip(columns, scenarios, strict=False):
            column |= {"prior": _describe_prior(fit_scenario), "rows": fit_scenario.data.describe_rows()}
        if len(columns) > 1:
            for name in ("model", "prior", "rows", "test rows"):
                if columns[1].get(name) == columns[0].get(name, ""):
                    columns[1][name] = "the same"
        rows = list(dict.fromkeys(name for column in columns for name in column))
        table = pd.DataFrame(dict(zip(FIT_LABELS, columns, strict=False)), rows).fillna("–")
        coefficient_tables = [
            posterior.coefficients(scenario.level)
            for posterior in fits
            if posterior.data.response == fits[0].data.response
        ]
        return cls(
            len(fits), coefficient_tables, table.rename_axis(""), [*verdicts, *fits[0].notes], error_messages
        )

    @property
    def names(self) -> list[str]:
        """The names of the coefficients in any table of `coefficients`."""
        return list(dict.fromkeys(name for table in self.coefficients for name in table.index))

    def build_figure(self, indices: Sequence[int]) -> Figure:
        """Build a chart of each fit's intervals for the coefficients at `indices` of `names`."""
        names = [self.names[j] for j in indices]
        tables = [
            table.reindex(names)[["estimate", "lower", "upper"]].to_numpy() for table in self.coefficients
        ]
        styles = zip(("posterior", "second"), FIT_LABELS, tables, strict=False)
        series = [
            Intervals(style, name, table[:, 0], table[:, 1], table[:, 2], "not in it")
            for style, name, table in styles
        ]
        axes = [Axis.from_values(*(table[j] for table in tables), padding=0.3) for j in range(len(names))]
        figure = build_interval_chart(
            "Coefficients of the fits", abbreviate_names(names, MAX_NAME_LENGTH), axes, series[::-1]
        )
        caveat = " The pinned fit's are on another scale." if len(tables) < self.fit_count else ""
        if len({tuple(table.index) for table in self.coefficients}) > 1:
            caveat += " Where the models differ, so may a coefficient's meaning."
        return replace(
            figure, caption=f"The coefficients of {'both fits' if len(tables) > 1 else 'this fit'}.{caveat}"
        )


def _compute_scores(
    fits: list[Fit], test: pd.DataFrame | None, level: float
) -> tuple[list[pd.Series], bc.FitComparison | None]:
    """Return each fit's scores and any comparison. The pinned fit's scores are NaN where not comparable."""

    def score_fit(posterior: Fit) -> pd.Series:
        return bc.goodness(posterior) if test is None else posterior.score(test, level)

    if len(fits) == 1:
        return [score_fit(fits[0])], None
    comparison = bc.compare_fits(fits[0], fits[1], test)
    if test is None and not math.isnan(comparison.difference):
        return [scores for _, scores in comparison.table.items()], comparison
    current_scores, reference_scores = map(score_fit, fits)
    is_withheld = (
        comparison.table["second"]
        .isna()
        .reindex(reference_scores.index, fill_value=math.isnan(comparison.difference))
    )
    return [current_scores, reference_scores.mask(is_withheld)], comparison
