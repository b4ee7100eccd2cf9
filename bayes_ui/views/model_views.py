"""These views show model probabilities and model averages."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import bayes_core as bc
from bayes_core.app_api import (
    ModelProbabilities,
    format_count,
    format_list,
    format_model_name,
    format_number,
    format_percent,
)
from bayes_ui.charts import label_fitting
from bayes_ui.charts.axes import Axis, Plot, build_plot
from bayes_ui.charts.bar_charts import build_bar_chart
from bayes_ui.charts.chart_values import Array, format_per_frame
from bayes_ui.charts.figure import Figure
from bayes_ui.charts.interval_charts import (
    MAX_INTERVAL_ROWS,
    MAX_NAME_LENGTH,
    Intervals,
    build_interval_chart,
)
from bayes_ui.charts.styles import PALETTE
from bayes_ui.views.posterior_views import (
    add_tail_probabilities,
    format_credible_level,
    format_tail_labels,
    get_thresholds,
)

TOP_MODEL_COUNT = 8
MAX_TERMS = 16
MAX_MAP_TERMS = 24


def build_top_models_figure(
    result: ModelProbabilities,
    reference: ModelProbabilities,
    model_count: int = TOP_MODEL_COUNT,
    max_probability: float = 0,
) -> Figure:
    """Build a bar chart of the `model_count` most probable models.

    The bars keep their order in `reference`, so that they do not swap during a drag. The axis ends at
    `max_probability`, or at a limit chosen from `reference` if that is 0.
    """
    best_models = result.top_models[..., :model_count, :]
    probabilities = result.probabilities[..., :model_count]
    terms = np.array(result.terms, object)
    matches = (
        (best_models[..., None, :] == reference.top_models[:model_count]).all(axis=-1)
        if result.terms == reference.terms
        else best_models[..., :0]
    )
    # A model that is not among the top models of `reference` ranks last.
    reference_ranks = np.where(matches, np.arange(matches.shape[-1]), model_count)
    order = np.argsort(reference_ranks.min(axis=-1, initial=model_count), kind="stable")
    ordered_models = np.take_along_axis(best_models, order[..., None], -2)

    def format_labels(flat_masks: Array) -> list[str]:
        return _format_model_labels(
            [tuple(terms[model]) for model in flat_masks.reshape(ordered_models.shape[-2:])]
        )

    def describe_best_model(model: Array) -> str:
        name = format_model_name(terms[model])
        name = name if len(name) <= 40 else f"one with {format_count(model.sum(), 'term')}"
        count_text = format_count(result.model_count, "model")
        return f"Under {result.prior_name}, the most probable of {count_text} is {name}, at "

    names = format_per_frame(
        format_labels,
        ordered_models.reshape(*ordered_models.shape[:-2], ordered_models.shape[-2] * len(terms)),
    )
    max_probability = max_probability or next(
        (limit for limit in (0.01, 0.05, 0.2) if reference.probabilities[0] < limit / 1.5), 1.0
    )
    figure = build_bar_chart(
        "Most probable models",
        names if ordered_models.ndim == 2 else names[:, 0].tolist(),
        np.take_along_axis(probabilities, order, -1),
        max_value=max_probability,
        row_count=model_count,
    )
    figure.caption = (
        format_per_frame(describe_best_model, best_models[..., 0, :])
        + format_per_frame(lambda values: format_percent(values[0]), probabilities)
        + "."
    )
    return figure


def describe_approximation(result: ModelProbabilities) -> str:
    """Describe the error of a reweighted `result` shown during a drag, or return "" if there is none."""
    accuracy = (
        f"within about {format_percent(result.error_bound)}"
        if result.error_bound < 1
        else "only a rough idea"
    )
    return f"Until you let go, reweighted: {accuracy}." if result.error_bound else ""


def _format_model_labels(models: list[tuple[str, ...]]) -> list[str]:
    """Label each model in at most two lines: in full if all fit, or by its differences from the first."""
    terms = list(dict.fromkeys(term for model in models for term in model))
    for max_length in (label_fitting.MAX_LINE_LENGTH - 2, 17, 10):
        short_names = dict(zip(terms, label_fitting.abbreviate_names(terms, max_length), strict=True))
        first, *others = ([short_names[term] for term in model] for model in models)
        for parts in (
            list(map(_format_terms, others)),
            [_format_term_changes(first, other) for other in others],
        ):
            lines = list(map(label_fitting.wrap_parts, [_format_terms(first), *parts]))
            if all(len(label) <= 2 for label in lines[1:]):
                return list(map(_join_two_lines, lines))
    return [f"{i}. {_join_two_lines(label)}" for i, label in enumerate(lines, 1)]


def _join_two_lines(lines: list[str]) -> str:
    return "\n".join(lines[:2]) + (" …" if lines[2:] else "")


def _format_terms(terms: list[str]) -> list[str]:
    return [format_model_name(terms[:1]), *(f"+ {term}" for term in terms[1:])]


def _format_term_changes(first: list[str], other: list[str]) -> list[str]:
    added = [term for term in other if term not in first]
    removed = [term for term in first if term not in other]
    return ["the first", *(f"+ {term}" for term in added), *(f"− {term}" for term in removed)]


def build_inclusion_figure(
    result: ModelProbabilities, indices: Sequence[int] | None = None, min_rows: int = TOP_MODEL_COUNT
) -> Figure:
    """Build a bar chart of the terms' posterior and prior inclusion probabilities."""
    rows = list(range(min(len(result.terms), MAX_TERMS)) if indices is None else indices)
    names = label_fitting.abbreviate_names(result.terms, label_fitting.MAX_LINE_LENGTH)
    figure = build_bar_chart(
        "Inclusion probabilities",
        np.array(names, dtype=object)[rows],
        result.inclusion[..., rows],
        result.prior_inclusion[..., rows],
        [("posterior", "Posterior"), ("prior", "Prior")],
        row_count=min_rows,
    )

    def describe_median_model(is_likely: Array) -> str:
        if not is_likely.any():
            return "No term is more likely in than out."
        likely_terms = format_list(np.array(result.terms, dtype=object)[is_likely], 5)
        return f"More likely in than out: {likely_terms}. That is the median-probability model."

    figure.caption = format_per_frame(describe_median_model, result.inclusion >= 0.5)
    return figure


def build_term_map_figure(
    comparison: bc.ModelComparison, indices: Sequence[int] | None = None, model_count: int = 16
) -> Figure:
    """Build a grid of terms by the `model_count` most probable models, coloured by coefficient sign."""
    signs = comparison.compute_signs(model_count)
    probabilities = [probability for _, probability in comparison.rank_models(model_count)]
    signs = signs.iloc[:, list(range(min(signs.shape[1], MAX_MAP_TERMS)) if indices is None else indices)]
    sign_styles = {1: ("second", "+"), -1: ("third", "−"), 2: ("data", "±")}
    legend = [("second", "Positive"), ("third", "Negative"), ("data", "Several columns")]
    label_length = min(max((len(name) for name in signs.columns), default=1), 22)
    figure = Figure(
        "Terms by models",
        ("box", "label", "text"),
        legend=legend,
        margins=(0.4, 0.8, 3.1, 1.5 + label_length // 2),
    )
    width, height = 1 / len(signs), 1 / max(signs.shape[1], 6)
    bottom = 1 - height * signs.shape[1]
    signs.columns = pd.Index(label_fitting.abbreviate_names(signs.columns, 22))
    for j, (name, column) in enumerate(signs.items()):
        y = 1 - (j + 0.5) * height
        figure.add_text(0, y, str(name), "left of", layer="label")
        for i, sign in enumerate(column.tolist()):
            style, symbol = sign_styles.get(sign, ("outside", ""))
            figure.add_mark(
                "box", (i + 0.04) * width, y - 0.45 * height, (i + 0.96) * width, y + 0.45 * height, style
            )
            if symbol:
                figure.add_text((i + 0.5) * width, y, symbol, "centre", "on colour")
    for i, probability in enumerate(probabilities):
        figure.add_text((i + 0.5) * width, bottom, format_percent(probability).rstrip("%"), "below")
    figure.add_text(0.5, bottom, "Each model's probability, %", "x title", layer="label")
    figure.caption = (
        f"Each column is one of the {len(signs)} most probable models, "
        f"which hold {format_percent(min(sum(probabilities), 1))} together. "
        "A term is coloured by its coefficient's sign where it is in."
    )
    return figure


def build_averaged_table(
    comparison: bc.ModelComparison, coefficients: pd.DataFrame, scenario: bc.Scenario
) -> pd.DataFrame:
    """Return the model-averaged `coefficients` with their tail probabilities."""
    return add_tail_probabilities(coefficients, comparison, get_thresholds(scenario)).rename_axis(
        "coefficient"
    )


def build_averaged_figure(
    table: pd.DataFrame, axes: Sequence[Axis], level: float, indices: Sequence[int] | None = None
) -> Figure:
    """Build a chart of the model-averaged intervals in `table`, which is from `build_averaged_table`."""
    rows = list(range(min(len(table), MAX_INTERVAL_ROWS)) if indices is None else indices)
    estimate, lower, upper = (table[name].to_numpy()[rows] for name in ("estimate", "lower", "upper"))
    thresholds = table["threshold"].to_numpy()[rows] if "threshold" in table else np.zeros(len(rows))
    series = [
        Intervals(
            "posterior",
            "Averaged over models",
            estimate,
            lower,
            upper,
            tail_probability=table.to_numpy()[rows, -1],
        )
    ]
    figure = build_interval_chart(
        "Averaged coefficients",
        label_fitting.abbreviate_names(table.index[rows], MAX_NAME_LENGTH),
        [axes[j] for j in rows],
        series,
        thresholds,
        tail_labels=format_tail_labels(thresholds),
    )
    error = table["tail_error"].max()
    accuracy = (
        f"Each tail's mass is right to about ±{format_number(100 * error, 1)} points."
        if error
        else "They are exact."
    )
    figure.caption = (
        f"These {format_credible_level(level)} intervals count the chance that a term is out "
        f"as mass at zero. {accuracy}"
    )
    return figure


def compute_averaged_axes(table: pd.DataFrame) -> list[Axis]:
    """Compute an axis for each coefficient in `table`. All but the intercept's include zero."""
    return [
        Axis.from_values([*limits, 0] if name != "Intercept" else limits, padding=0.3)
        for name, *limits in table[["lower", "upper"]].itertuples()
    ]


def build_model_size_figure(result: ModelProbabilities, reference: ModelProbabilities) -> Figure:
    """Plot the posterior and prior distributions of the number of terms."""
    sizes = result.forced_count + np.arange(result.sizes.shape[-1])
    x = Axis(sizes[0] - 0.5, sizes[-1] + 0.5, "Number of terms")
    x = Axis.from_levels([str(size) for size in sizes], x.title) if len(sizes) < 12 else x
    x_values = sizes - sizes[0] if x.levels else sizes
    y_max = 1 if len(sizes) < 12 else 1.1 * max(reference.sizes.max(), reference.prior_sizes.max())
    legend = [("posterior", "Posterior"), ("prior", "Prior")]
    panel = build_plot("Model size", x, Axis(0, y_max, "Probability"), "box", "point", legend=legend)
    panel.draw_segments((x_values - 0.38, x_values + 0.38), (0, result.sizes), "posterior", "box")
    panel.draw_points(x_values, result.prior_sizes, "prior")

    def describe_modal_size(probabilities: Array) -> str:
        size_text = format_count(int(sizes[probabilities.argmax()]), "term")
        return f"The most probable size is {size_text}, at {format_percent(probabilities.max())}."

    panel.figure.caption = format_per_frame(describe_modal_size, result.sizes)
    return panel.figure


def build_inclusion_plot(title: str, x: Axis, table: pd.DataFrame) -> Plot:
    """Plot inclusion probabilities along `x`, for the terms of `table` that vary most."""
    panel = build_plot(title, x, Axis(-0.02, 1.02, "Inclusion probability"), "line", "rule", "text")
    panel.figure.margins = (*panel.figure.margins[:1], 9.5, *panel.figure.margins[2:])
    most_variable = table[(table.max() - table.min()).nlargest(len(PALETTE)).index]
    final_values = most_variable.iloc[-1].sort_values()
    if final_values.empty:
        return panel
    # Labels are moved apart to avoid overlaps, so a leader line joins each curve to its label.
    positions = panel.y.normalize(final_values.to_numpy())
    label_specs = zip(
        final_values.index,
        label_fitting.abbreviate_names(final_values.index, 15),
        positions,
        label_fitting.separate_positions(positions, 0.045),
        strict=True,
    )
    for name, short_name, line_y, label_y in label_specs:
        style = f"line {most_variable.columns.tolist().index(name)}"
        panel.draw_line(table.index, table[name], style)
        panel.figure.add_mark("rule", float(x.normalize(table.index[-1])), line_y, 1.07, label_y, style)
        panel.figure.add_text(1.07, label_y, short_name, "right of", style)
    return panel


def build_trace_figures(comparison: bc.ModelComparison) -> list[Figure]:
    """Plot the sampler's running inclusion estimates, and the model size of each chain."""
    estimates, chains = comparison.trace()
    x = Axis(0, comparison.step_count, "Steps, over all chains")
    estimate_figure = build_inclusion_plot("Running estimates", x, estimates).figure
    estimate_figure.caption = (
        "Each estimate leaves out the first quarter of the run so far. Level lines have settled."
    )
    panel = build_plot("Chains", x, Axis.from_values(chains.to_numpy()[1:], title="Number of terms"), "line")
    for _, chain in chains.items():
        panel.draw_line(chains.index, chain, "replica")
    panel.figure.caption = "The chains start far apart, and have mixed when their model sizes overlap."
    return [estimate_figure, panel.figure]


def build_top_models_table(comparison: bc.ModelComparison, model_count: int = 30) -> pd.DataFrame:
    """Tabulate the `model_count` most probable models, with their terms formatted as text."""
    table = comparison.top(model_count)
    return table.assign(terms=table["terms"].map(format_model_name))


def build_term_table(comparison: bc.ModelComparison) -> pd.DataFrame:
    """Return the table of `comparison.terms()`, with its index named for display."""
    return comparison.terms().rename_axis("term")


def get_fallback_notes(scenario: bc.Scenario) -> list[str]:
    """Return the notes on why models are compared under a fallback prior instead of the user's own."""
    return [str(finding) for finding in scenario.findings if finding.kind in ("g-prior instead", "weak")]
