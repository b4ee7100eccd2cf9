"""These views compare the course script's approximations and simulations with the exact results."""

from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    ScenarioBatch,
    course_script,
    format_count,
    format_interval,
    format_model_name,
    format_number,
    format_percent,
)
from bayes_ui.charts.axes import Axis, build_plot
from bayes_ui.charts.chart_values import format_elementwise
from bayes_ui.lessons.model_steps import draw_sampler_view
from bayes_ui.lessons.step_context import StepContext, StepOutput
from bayes_ui.views.posterior_views import format_credible_level
from bayes_ui.views.table_rendering import to_html

PER_1000_LB = bc.Question(case={"weight": 4000}, baseline={"weight": 3000})
TABLE_TITLES = {
    "all": "all its shortcuts",
    "sd": "t quantiles times the sd",
    "shape": "one degree short for σ²",
    "precision": "inverting τ",
    "fixed": "τ fixed at its median",
    "gibbs": "10,000 Gibbs scans",
    "pounds": "guesses in pounds",
}


def build_hoff_scenario(example: str) -> bc.Scenario:
    """Return `example` with the script's model comparison settings.

    These are Hoff's prior and equal probability for every subset of terms, with the intercept optional too.
    """
    return bc.example(example).with_models(
        prior="hoff", model_prior="uniform", heredity=False, free_intercept=True
    )


def get_scenario(table_name: str) -> bc.Scenario:
    """Return the example for `table_name`, a key of `TABLE_TITLES`, with the question that is charted."""
    if table_name == "gibbs":
        return build_hoff_scenario("oxygen")
    if table_name in ("sd", "shape"):
        return bc.example("oxygen").with_question(bc.Question(coefficient="age"))
    if table_name == "pounds":
        return bc.example("mtcars").with_question(bc.Question(coefficient="wt"))
    return bc.example("automobiles").with_question(PER_1000_LB)


def _join_script_and_exact(script: pd.DataFrame, exact: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([script.add_prefix("script "), exact.add_prefix("exact ")], axis=1)


@cache
def build_comparison_tables() -> dict[str, tuple[str, pd.DataFrame]]:
    """Return the heading and the script-versus-exact table for each key of `TABLE_TITLES`."""
    examples = map(bc.example, ("oxygen", "automobiles", "mtcars"))
    oxygen, automobiles, mtcars = (bc.fit(example.regression, example.elicited_prior) for example in examples)
    limit_columns = ["lower", "upper"]
    variance_fields = ["median", "hpd_lower", "hpd_upper"]
    sd_intervals = course_script.compute_sd_intervals(oxygen)
    script_variance = course_script.summarize_variance_with_reduced_df(oxygen)
    fixed_intervals = course_script.compute_fixed_precision_intervals(automobiles)
    inverted = pd.DataFrame(
        {
            "automobiles": course_script.invert_precision_summary(automobiles),
            "mtcars": course_script.invert_precision_summary(mtcars),
        }
    )
    variance = pd.DataFrame({"automobiles": automobiles.variance(), "mtcars": mtcars.variance()}).loc[
        inverted.index
    ]
    expert_prior = bc.example("mtcars").elicited_prior
    cases_in_pounds = expert_prior.cases.assign(wt=1000 * expert_prior.cases["wt"])
    pounds_fit = bc.fit(
        bc.example("mtcars").regression,
        bc.PseudoObservations(cases_in_pounds, expert_prior.d, expert_prior.a, expert_prior.b),
    )
    comparison = build_hoff_scenario("oxygen").compare()
    visit_counts = Counter(course_script.run_gibbs_sampler(comparison))
    ranked = comparison.rank_models(16)
    gibbs = pd.DataFrame(
        [(visit_counts[terms] / course_script.SCAN_COUNT, probability) for terms, probability in ranked],
        [format_model_name(terms) for terms, _ in ranked],
        ["script", "exact"],
    )

    def format_limits(values: Any, prefix: str = "") -> str:
        return format_interval(values[f"{prefix}lower"], values[f"{prefix}upper"])

    overview = {
        "t × sd: slope of age": (
            format_limits(sd_intervals.loc["age"]),
            format_limits(oxygen.coefficients().loc["age"]),
        ),
        "Shape of σ²: its median": (
            format_number(script_variance["median"], 4),
            format_number(oxygen.variance()["median"], 4),
        ),
        "1/E[τ]: mean of σ²": (
            format_number(inverted["mtcars"]["mean"], 4),
            format_number(mtcars.variance()["mean"], 4),
        ),
        "Inverted HPD of τ": (
            format_limits(inverted["mtcars"], "hpd_"),
            format_limits(mtcars.variance(), "hpd_"),
        ),
        "τ fixed: upper intercept": (
            format_number(fixed_intervals["upper"].iloc[0], 6),
            format_number(automobiles.coefficients()["upper"].iloc[0], 6),
        ),
        "Gibbs: best model": (
            format_percent(gibbs["script"].iloc[0]),
            format_percent(gibbs["exact"].iloc[0]),
        ),
        "Pounds: slope of wt": (
            format_number(pounds_fit.beta.location[3], 1),
            format_number(mtcars.beta.location[3], 4),
        ),
    }
    return {
        "all": (
            "How far are the course script's figures from the exact ones? Each later step has one shortcut.",
            pd.DataFrame.from_dict(overview, "index", columns=["script", "exact"]),
        ),
        "sd": (
            "Oxygen uptake. The script multiplies t quantiles by the sd and not the scale, "
            f"so its 95% holds {format_percent(sd_intervals['mass'].iloc[0])}.",
            pd.concat(
                [
                    oxygen.coefficients()[["estimate", "sd"]],
                    _join_script_and_exact(sd_intervals[limit_columns], oxygen.coefficients()[limit_columns]),
                ],
                axis=1,
            ).T,
        ),
        "shape": (
            "Oxygen uptake. The script gives σ² the shape (n − k − 1)/2, where (n − k)/2 matches its β.",
            pd.DataFrame({"script": script_variance, "exact": oxygen.variance()}).loc[variance_fields],
        ),
        "precision": (
            "σ² under the expert's prior. 1/E[τ] is not its mean, and τ's HPD interval, inverted, "
            "is valid but not the shortest.",
            _join_script_and_exact(inverted, variance).T,
        ),
        "fixed": (
            "Automobiles. The script's normal intervals hold τ at its median; "
            "its 30,000 draws then approach the exact ones.",
            pd.concat(
                [
                    automobiles.coefficients()["estimate"],
                    _join_script_and_exact(fixed_intervals, automobiles.coefficients()[limit_columns]),
                ],
                axis=1,
            ).T,
        ),
        "gibbs": (
            "Oxygen uptake, Hoff's prior. The script's frequencies differ with its seed; "
            "enumeration needs none.",
            gibbs,
        ),
        "pounds": (
            "mtcars weighs in 1000 lb. Guesses in pounds pin the slope of wt near zero.",
            pd.DataFrame(
                {"script": pounds_fit.coefficients()["estimate"], "exact": mtcars.coefficients()["estimate"]}
            ),
        ),
    }


def draw_convergence_view(context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the simulated interval limits converging to the exact ones as the number of draws grows."""
    posterior = batch.first.fit()
    contrast = context.get_contrast(batch)
    level = batch.first.level
    counts = np.array(context.values, dtype=int)
    simulated = contrast.transform.invert(
        course_script.simulate_intervals(posterior, contrast.row, counts, level)
    )
    exact = posterior.evaluate_contrasts([contrast], level)[1:3, 0].tolist()
    x = Axis(counts[0], counts[-1], "Draws", log=True)
    y = Axis.from_values(simulated, exact, title=f"The limits of the {contrast.measure}", padding=0.15)
    legend = [("posterior", "Simulated"), ("data", "Exact")]
    panel = build_plot("Draws converge", x, y, "line", "point", legend=legend)
    frame_counts = counts[:, None]
    for limit, estimates in zip(exact, simulated.T, strict=True):
        panel.draw_horizontal_line(limit, "data")
        panel.draw_line(np.where(counts <= frame_counts, counts, np.nan), estimates, "posterior")
        panel.draw_points(frame_counts, estimates[:, None], "posterior")

    def describe_interval(draw_count: int, low: float, high: float) -> str:
        return (
            f"From {format_count(draw_count, 'draw')}, the {format_credible_level(level)} interval "
            f"for {contrast.title} is {format_number(low, 4)} to {format_number(high, 4)}. "
            f"With no draws at all it is {format_number(exact[0], 4)} to {format_number(exact[1], 4)}."
        )

    formula = "Draw τ from its gamma, then β ~ N(β̂, A⁻¹/τ). Exactly, β ~ t(ν; β̂; s*A⁻¹)."
    return StepOutput(
        [panel.figure],
        format_elementwise(describe_interval, frame_counts, simulated[:, :1], simulated[:, 1:]),
        formula,
    )


def draw_script_view(table_name: str, context: StepContext, batch: ScenarioBatch) -> StepOutput:
    """Draw the comparison table `table_name`, with a chart of the corresponding simulation."""
    draw_view = draw_sampler_view if table_name == "gibbs" else draw_convergence_view
    output = draw_view(context, batch)
    explanation = f"{batch.first.source.title}. " + np.asarray(output.explanation, dtype=object)
    return replace(
        output, explanation=explanation, table=to_html(build_comparison_tables()[table_name][1], digits=8)
    )
