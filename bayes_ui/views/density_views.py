"""These views plot the prior, data-only and posterior densities of a single quantity."""

from collections.abc import Mapping, Sequence

import numpy as np

import bayes_core as bc
from bayes_core.app_api import RESIDUAL_VARIANCE, EncodedContrast, truncate_text
from bayes_ui.charts.axes import Axis, Plot
from bayes_ui.charts.chart_values import Array, PerFrame
from bayes_ui.charts.figure import Figure
from bayes_ui.views.posterior_views import BELIEF_LABELS, Beliefs, draw_densities, get_auxiliary_distributions

_GRID_POINT_COUNT = 90
# The y axis extends below zero to leave room for two interval bars.
_Y_LIMITS = (-0.14, 1.05)
_INTERVAL_BAR_Y = (-0.05, -0.1)


def _build_density_plot(title: str, x: Axis, densities: Mapping[str, Array], reference_peak: float) -> Plot:
    """Plot `densities` relative to `reference_peak`, or to the last density's peak if that is higher."""
    legend = [(style, BELIEF_LABELS[style]) for style, curve in densities.items() if curve.any()]
    figure = Figure(
        title, ("grid", "band", "line", "rule", "label"), legend=legend, margins=(0.6, 1.2, 3.1, 1.2)
    )
    panel = Plot(figure, x, Axis(*_Y_LIMITS)).draw_axes(6, 0)
    *_, latest = densities.values()
    peak = np.maximum(latest.max(axis=-1, keepdims=True), reference_peak) + 1e-300
    draw_densities(panel, _compute_midpoints(x), {style: curve / peak for style, curve in densities.items()})
    return panel


def _compute_midpoints(x: Axis) -> Array:
    edges = x.make_grid(_GRID_POINT_COUNT + 1)
    return np.asarray((edges[1:] + edges[:-1]) / 2)


def draw_interval_bar(panel: Plot, lower: PerFrame, upper: PerFrame, style: str, row: int = 0) -> None:
    """Draw an interval below the curves, in `row` 0 or 1."""
    panel.draw_segments((lower, upper), (_INTERVAL_BAR_Y[row], _INTERVAL_BAR_Y[row]), style)


def _compute_peak(densities: Mapping[str, Array]) -> float:
    """Return the peak of the last two densities, so a much sharper prior is clipped and flattens neither."""
    return float(max(curve.max() for curve in list(densities.values())[-2:]))


def compute_contrast_axis(contrast: EncodedContrast, extremes: Sequence[Beliefs]) -> Axis:
    """Compute an axis for `contrast` that serves all of `extremes`.

    It covers the last two intervals of `extremes[0]` and the last centre of every extreme. The other
    intervals, the prior centres and the threshold are included only if they are nearby.
    """
    summaries = [
        [belief.evaluate_contrasts([contrast], 0.995)[:3, 0] for belief in beliefs.by_style.values()]
        for beliefs in extremes
    ]
    core_axis = Axis.from_values(*summaries[0][-2:], *(last[0] for *_, last in summaries), padding=0)
    max_distance = 2.5 * (core_axis.high - core_axis.low)
    candidates = np.concatenate(
        [summaries[0][0], *(last for *_, last in summaries), [first[0] for first, *_ in summaries]]
    )
    candidates = np.append(candidates, contrast.threshold)
    nearby_values = candidates[
        (core_axis.low - max_distance < candidates) & (candidates < core_axis.high + max_distance)
    ]
    axis = Axis.from_values([core_axis.low, core_axis.high], nearby_values, padding=0.04)
    title = truncate_text(f"The {contrast.measure}: {contrast.title}", 60)
    return Axis(
        max(axis.low, contrast.transform.lower_bound + (axis.high - axis.low) / 1000), axis.high, title
    )


def _compute_contrast_masses(contrast: EncodedContrast, beliefs: Beliefs, x: Axis) -> dict[str, Array]:
    """Compute each grid cell's probability, since a sharp density could fall between two grid points."""
    edges = contrast.transform.apply(x.make_grid(_GRID_POINT_COUNT + 1))
    rows = np.repeat(contrast.row, _GRID_POINT_COUNT + 1, axis=0)
    tail_probabilities = {
        style: belief.compute_marginals(rows).sf(edges) for style, belief in beliefs.by_style.items()
    }
    return {style: np.nan_to_num(-np.diff(above)) for style, above in tail_probabilities.items()}


def build_contrast_density_figure(
    contrast: EncodedContrast, beliefs: Beliefs, x: Axis, reference_peak: float
) -> Figure:
    """Plot the densities of `contrast`, with its threshold and its latest credible interval."""
    panel = _build_density_plot(
        "The answer", x, _compute_contrast_masses(contrast, beliefs, x), reference_peak
    )
    panel.draw_vertical_line(contrast.threshold, "ink")
    _, lower, upper, _ = beliefs.latest.evaluate_contrasts([contrast], beliefs.level)
    is_finite = np.isfinite(upper)
    draw_interval_bar(panel, np.where(is_finite, lower, np.nan), upper, list(beliefs.by_style)[-1])
    return panel.figure


def compute_contrast_peak(contrast: EncodedContrast, reference: Beliefs, x: Axis) -> float:
    """Compute the `reference_peak` argument of `build_contrast_density_figure`."""
    return _compute_peak(_compute_contrast_masses(contrast, reference, x))


def compute_variance_axis(extremes: Sequence[Beliefs], power: float) -> Axis:
    """Compute an axis for σ² raised to `power` (1 or 0.5) that serves all of `extremes`."""
    variances = [
        variance
        for extreme in extremes
        for belief in list(extreme.by_style.values())[-2:]
        if (variance := belief.auxiliary_distributions.get(RESIDUAL_VARIANCE))
    ]
    medians = [variance.quantile(0.5) for variance in variances]
    if not medians or not all(medians):
        raise bc.InputError(
            "Cannot draw the noise σ: it is zero or not determined. "
            "Set a and b above zero, or use rows that the model does not fit exactly."
        )
    max_variance = max(
        min(variance.quantile(0.995), 6 * median) for variance, median in zip(variances, medians, strict=True)
    )
    title = "The noise σ²" if power == 1 else "The noise σ"
    return Axis(0, 1.15 * min(max_variance, 30 * medians[0]) ** power, title)


def build_variance_plot(current: Beliefs, reference: Beliefs, x: Axis, power: float) -> Plot:
    """Plot the densities of σ² raised to `power`, on the vertical scale of `reference`."""

    def compute_densities(beliefs: Beliefs) -> dict[str, Array]:
        grid = _compute_midpoints(x)
        variances = get_auxiliary_distributions(beliefs, RESIDUAL_VARIANCE)
        jacobian = grid ** (1 / power - 1)
        return {style: variance.pdf(grid ** (1 / power)) * jacobian for style, variance in variances.items()}

    if not (densities := compute_densities(current)):
        raise bc.InputError(
            "Cannot draw the noise σ: the prior has no opinion on it. Set a and b above zero."
        )
    return _build_density_plot("The noise", x, densities, _compute_peak(compute_densities(reference)))
