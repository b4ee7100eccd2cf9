"""These types describe a step view, its input and its output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType
from typing import Any

import bayes_core as bc
from bayes_core.app_api import EncodedContrast, PartialResidualPlot, ScenarioBatch, suggested_comparisons
from bayes_ui.charts.axes import Axis
from bayes_ui.charts.chart_values import PerFrame
from bayes_ui.charts.figure import Figure
from bayes_ui.views import plot_views
from bayes_ui.views.posterior_views import Beliefs


@dataclass
class StepContext:
    """The context holds what is constant across the frames of a step.

    `control` names the step's control, `values` are its grid values, and `scenarios` has one scenario for
    each value. `reference` holds the single scenario that determines the axes.
    """

    control: str
    values: Sequence[float]
    scenarios: Sequence[bc.Scenario]
    reference: ScenarioBatch
    _cache: dict[CodeType, Any] = field(default_factory=dict)
    _cached_contrast: tuple[bc.Predictors, EncodedContrast] | None = None

    def compute_once[Value](self, compute: Callable[[], Value]) -> Value:
        """Return the result of `compute`, cached by its code object.

        This avoids repeated work in a view that is drawn one frame at a time.
        """
        if compute.__code__ not in self._cache:
            self._cache[compute.__code__] = compute()
        value: Value = self._cache[compute.__code__]
        return value

    @cached_property
    def reference_beliefs(self) -> Beliefs:
        return Beliefs.from_batch(self.reference)

    @cached_property
    def endpoint_batches(self) -> list[ScenarioBatch]:
        """These are the batches of the first frame and of the last frame."""
        return [ScenarioBatch([self.scenarios[end]]) for end in (0, -1)]

    @cached_property
    def extreme_beliefs(self) -> list[Beliefs]:
        """These are the beliefs of the reference scenario, the first frame and the last frame."""
        return [self.reference_beliefs, *map(Beliefs.from_batch, self.endpoint_batches)]

    @cached_property
    def coefficient_axes(self) -> list[Axis]:
        """These axes cover the latest belief's intervals at both ends of the control's range.

        They are not extended for the "rows" control, because the intervals from the first few rows can be
        so wide that they would compress all the others.
        """
        axes = self.reference_beliefs.axes
        if self.control == "rows":
            return axes
        for beliefs in self.extreme_beliefs:
            intervals = beliefs.series[-1]
            axes = [
                axis.extend_to(lower, upper)
                for axis, lower, upper in zip(axes, intervals.lower, intervals.upper, strict=True)
            ]
        return axes

    @cached_property
    def layout(self) -> plot_views.PlotLayout:
        """The layout is that of the reference scenario's partial residual plot."""
        if not self.reference.data.design.predictors:
            raise bc.InputError("This view needs a predictor to draw the data along.")
        return plot_views.PlotLayout(PartialResidualPlot(self.reference))

    def get_contrast(self, batch: ScenarioBatch) -> EncodedContrast:
        """Return the main question encoded for the design of `batch`, cached until the data change."""
        if self._cached_contrast is None or self._cached_contrast[0] is not batch.data:
            self._cached_contrast = batch.data, self.question.encode(batch.data.design)
        return self._cached_contrast[1]

    @cached_property
    def question(self) -> bc.Question:
        return get_main_question(self.reference.first)


def get_main_question(scenario: bc.Scenario) -> bc.Question:
    """Return the study's primary question, or else a default one.

    The default is one step in the plot's x predictor, or the first coefficient if there are no predictors.
    """
    design = scenario.data.design
    if scenario.question:
        return scenario.question
    if not design.predictors:
        return bc.Question(coefficient=design.names[0])
    predictor = PartialResidualPlot(ScenarioBatch([scenario])).x_predictor
    case, baseline = suggested_comparisons.make_default_comparison(scenario.data, predictor)
    return bc.Question(case=case, baseline=baseline)


@dataclass(frozen=True)
class StepOutput:
    """The output holds what a view draws, for one frame or for a batch of frames.

    `explanation` states what the class should notice. `table` is HTML that is shown before the figures.
    """

    figures: Sequence[Figure]
    explanation: PerFrame
    formula: PerFrame
    table: PerFrame = ""


@dataclass(frozen=True)
class StepView:
    """A view is one way to display a step, which its `draw` function implements.

    A view with a `control` accepts no other control. If `draws_rows`, its first figure is the partial
    residual plot. If `shows_question`, it answers `get_main_question`. A view with `get_scenario` always
    shows that scenario, whichever lesson it is in.
    """

    title: str
    draw: Callable[[StepContext, ScenarioBatch], StepOutput]
    draws_rows: bool = False
    control: str = ""
    shows_question: bool = False
    get_scenario: Callable[[], bc.Scenario] | None = None
