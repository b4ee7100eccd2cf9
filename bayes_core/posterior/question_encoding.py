"""Questions about a coefficient or a difference between two cases, and their encoding as contrasts."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

from pydantic import Field, model_validator

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_list, format_number, truncate_text
from bayes_core.formula.cases import Case
from bayes_core.formula.contrast_rows import build_contrast_row, build_difference_row
from bayes_core.formula.design import Design
from bayes_core.formula.response import DIFFERENCE, Response, Transform
from bayes_core.frozen_record import EMPTY_MAPPING, Name, Record
from bayes_core.io.types.column_values import format_level

_DISTINCT_BASELINE_TEXT = "a baseline that differs from its case"


def find_changed_predictors(design: Design, case: Case, baseline: Case) -> list[str]:
    """Return the predictors in which `baseline` differs from `case`."""
    specified_names = (name for name in design.predictors if baseline.get(name) is not None)
    return [name for name in specified_names if format_level(baseline[name]) != format_level(case.get(name))]


def find_missing_inputs(design: Design, case: Case, baseline: Case) -> list[str]:
    """Return the predictors that lack a value, or a phrase asking for a `baseline` that differs."""
    changed_names = find_changed_predictors(design, case, baseline)
    missing_names = {
        *design.find_missing_predictors(case, design.find_required_predictors(changed_names)),
        *design.find_missing_predictors(baseline, changed_names),
    }
    if not changed_names:
        return [_DISTINCT_BASELINE_TEXT]
    return [name for name in design.predictors if name in missing_names]


def _format_value(design: Design, case: Case, name: str) -> str:
    value = case.get(name)
    if isinstance(value, float) and name not in design.levels:
        value = design.to_case_value(name, value)
        return value if isinstance(value, str) else format_number(value, 8)
    return "?" if value is None else truncate_text(format_level(value), 40)


def format_case(design: Design, case: Case, baseline: Case | None = None) -> str:
    """Return text such as "dose 20, age 50", or with a `baseline` that of `format_case_pair`."""
    if baseline is not None:
        return format_case_pair(design, case, baseline)
    return (
        ", ".join(f"{name} {_format_value(design, case, name)}" for name in design.predictors) or "any case"
    )


def format_case_pair(design: Design, case: Case, baseline: Case) -> str:
    """Return text such as "dose 20 instead of 10, at age 50", omitting the predictors that cancel."""
    format_value = partial(_format_value, design)
    changed_names = find_changed_predictors(design, case, baseline)
    fixed_values = [
        f"{name} {format_value(case, name)}"
        for name in design.find_required_predictors(changed_names)
        if name not in changed_names
    ]
    changes = format_list(
        f"{name} {format_value(case, name)} instead of {format_value(baseline, name)}"
        for name in changed_names
    )
    text = changes or "no change"
    return f"{text}, at {format_list(fixed_values)}" if fixed_values else text


@dataclass(frozen=True)
class EncodedContrast:
    """A question as a contrast `row` of one design.

    `transform.invert` converts the contrast from the model's scale to `measure`, the scale of `threshold`.
    """

    title: str
    row: Array
    transform: Transform
    measure: str
    threshold: float
    is_below: bool


class Question(Record):
    """A question about one coefficient, or about the mean response at a case relative to a baseline.

    Cases are compared by their difference in the response's original units, or under a log by their ratio.
    Pass questions to a posterior's `answers` method.

    Parameters
    ----------
    coefficient : str, optional
        The name of the coefficient. It excludes `case` and `baseline`.
    case : dict
        The predictors' values, in raw units.
    baseline : dict
        The values to compare with. An omitted predictor takes its value from `case`.
    threshold : float, optional
        The value that the probability refers to. None means no difference: 0, or 1 for a ratio.
    measure : str, optional
        The measure in which `threshold` was stated, such as "difference" or "ratio", which a scenario
        records. `threshold` is ignored while the response's transform implies another measure.
    below : bool
        Whether the probability is that of lying below `threshold`, instead of above it.
    leads : bool
        Whether this is the study's primary question.

    Raises
    ------
    InputError
        If a field is invalid, or `coefficient` is given together with `case` or `baseline`.
    """

    coefficient: Annotated[str, Field(max_length=limits.MAX_FORMULA_CHARACTERS)] | None = None
    case: Case = EMPTY_MAPPING
    baseline: Case = EMPTY_MAPPING
    threshold: float | None = None
    measure: Name | None = None
    below: bool = False
    leads: bool = False

    @model_validator(mode="after")
    def _validate_single_kind(self) -> Self:
        if self.coefficient is not None and (self.case or self.baseline):
            raise ValueError("a question is about a coefficient or about two cases, and not both")
        return self

    @property
    def needs_measure(self) -> bool:
        """Whether `threshold` is set and `measure` is not."""
        return self.threshold is not None and self.measure is None

    def get_measure(self, response: Response) -> str:
        """Return the measure of the answer, such as a difference or a ratio, under `response`."""
        if self.coefficient is None:
            return response.measure
        return DIFFERENCE if response.is_identity else f"coefficient of {response.form}"

    def is_stale(self, response: Response) -> bool:
        """Return whether `threshold` was stated in a measure other than that of `response`."""
        return self.threshold is not None and self.measure not in (None, self.get_measure(response))

    def format_title(self, design: Design) -> str:
        """Return the coefficient's name, or a short description of the two cases."""
        if self.coefficient is not None:
            return self.coefficient
        return format_case_pair(design, self.case, self.baseline)

    def encode(self, design: Design) -> EncodedContrast:
        """Return the question as a contrast of `design`. Raise InputError if it does not match."""
        response = design.formula.response
        if self.coefficient is not None:
            row = build_contrast_row(design, {self.coefficient: 1})
            transform = Transform("A coefficient")
            measure = "coefficient"
        else:
            if missing_names := find_missing_inputs(design, self.case, self.baseline):
                raise InputError(f"The question needs a value for {format_list(missing_names)}.")
            changed_values = {
                name: self.baseline[name]
                for name in find_changed_predictors(design, self.case, self.baseline)
            }
            row = build_difference_row(design, self.case, changed_values, "of the question", "case")
            transform = response.difference_transform
            measure = response.measure
        threshold = self.threshold
        if threshold is None or self.is_stale(response):
            threshold = float(transform.invert(0.0))
        transform.apply_scalar(threshold)  # This raises InputError for a ratio that is not positive.
        return EncodedContrast(self.format_title(design), row, transform, measure, threshold, self.below)
