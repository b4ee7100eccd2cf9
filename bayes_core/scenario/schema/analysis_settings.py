"""The stored settings of an analysis that do not depend on a particular table."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from bayes_core import limits
from bayes_core.formatting import format_quoted_list
from bayes_core.formula.cases import Case
from bayes_core.frozen_record import EMPTY_MAPPING, UNCOMPARED, Name, Record
from bayes_core.posterior.question_encoding import Question
from bayes_core.priors.prior_base import Prior
from bayes_core.scenario.prior_log.log_schema import PriorLog
from bayes_core.scenario.schema.composite_record import Part
from bayes_core.scenario.schema.lesson_schema import Lesson
from bayes_core.scenario.schema.measure_assignment import assign_measures
from bayes_core.scenario.schema.model_specification import HasModel
from bayes_core.scenario.schema.prior_specification import HasPrior
from bayes_core.scenario.schema.reference_fit import ReferenceFit
from bayes_core.scenario.schema.study_description import Planning, Study

Terms = Annotated[
    tuple[Annotated[str, Field(max_length=20_000)], ...], Field(max_length=limits.MAX_DESIGN_COLUMNS)
]


class ModelSettings(Record):
    """The settings of model comparison.

    Parameters
    ----------
    prior : str
        The coefficient prior: "own", "g", "zellner-siow", "hyper-g", "hoff", "empirical-bayes" or "bic".
        "own" is the elicited prior, which falls back to the g-prior until the guesses fix every coefficient.
    g : float or None
        The g of a prior with a fixed g. None is that prior's default.
    scale : float
        The scale of g in a mixture of g-priors.
    nu0, s0_squared : float
        The degrees of freedom ν₀ and the estimate σ₀² of the residual variance, for a prior that has them.
        An `s0_squared` of None is that prior's default.
    model_prior : {"beta-binomial", "uniform", "bernoulli"}
        The prior over models.
    inclusion : float
        Each term's inclusion probability under the "bernoulli" model prior.
    heredity : bool
        Whether an interaction or a power requires its lower-order terms.
    always : sequence of str
        The terms that every model includes.
    free_intercept : bool
        Whether a model may omit the intercept.
    among : sequence of sequences of str
        The allowed models, each as its terms, up to 1,000. If empty, the models are not restricted to a list.
    method : {"auto", "enumerate", "gibbs"}
        The search algorithm, as in `compare`.
    seed : int
        The sampler's seed.
    """

    prior: Name = "own"
    g: float | None = None
    scale: float = 1.0
    nu0: float = 1.0
    s0_squared: float | None = None
    model_prior: Literal["beta-binomial", "uniform", "bernoulli"] = "beta-binomial"
    inclusion: float = 0.5
    heredity: bool = True
    always: Terms = ()
    free_intercept: bool = False
    among: Annotated[tuple[Terms, ...], Field(max_length=1_000)] = ()
    method: Literal["auto", "enumerate", "gibbs"] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**53)] = 0

    @field_validator("prior")
    @classmethod
    def _validate_prior_key(cls, key: str) -> str:
        if key != "own" and key not in Prior.registry:
            raise ValueError(f"choose {format_quoted_list(['own', *Prior.registry], conjunction='or')}")
        return key

    @property
    def default_prior(self) -> Prior:
        """The prior that `prior` names, with its settings, or the g-prior if `prior` is "own"."""
        prior_class: Any = Prior.registry["g" if self.prior == "own" else self.prior]
        prior: Prior = prior_class(**{field.name: getattr(self, field.name) for field in fields(prior_class)})
        return prior


class PictureSettings(Record):
    """The settings of the chart of the data and the fit.

    A setting that is omitted, or is incompatible with the formula, is chosen from the data.

    Parameters
    ----------
    along : str or None
        The predictor on the horizontal axis.
    by : str or None
        The predictor whose groups are drawn separately, or "" for no groups.
    held : mapping
        The values at which the other predictors are held, by name.
    """

    along: Name | None = None
    by: Name | None = None
    held: Case = EMPTY_MAPPING


class InferenceSettings(Part):
    """The credible `level`, the comparison settings `models`, the `questions`, and the `pinned` fit."""

    level: Annotated[float, Field(ge=0.01, le=0.9999)] = 0.95
    models: ModelSettings = ModelSettings()
    questions: Annotated[tuple[Question, ...], Field(max_length=limits.MAX_QUESTIONS)] = ()
    pinned: ReferenceFit | None = None


class PredictionSettings(Part):
    """The typed `new_cases`, a response `threshold`, and whether predictions are `averaged` over models."""

    new_cases: Annotated[tuple[Case, ...], Field(max_length=limits.MAX_GUESSES)] = ()
    threshold: float | None = None
    averaged: bool = False


class StudyDocumentation(Part):
    """The description of the `study`, the `planning` of its size, its `lessons`, and its prior's `log`."""

    study: Study = Study()
    planning: Planning = Planning()
    lessons: Annotated[tuple[Lesson, ...], Field(max_length=limits.MAX_LESSONS)] = ()
    log: Annotated[PriorLog, UNCOMPARED] = PriorLog()


class AnalysisSettings(HasPrior, HasModel):
    """The table-independent parts, which a Scenario and an ArchivedPrior have in common."""

    inference_settings: InferenceSettings
    level: float
    models: ModelSettings
    questions: tuple[Question, ...]
    pinned: ReferenceFit | None

    prediction_settings: PredictionSettings
    new_cases: tuple[Case, ...]
    threshold: float | None
    averaged: bool

    study_documentation: StudyDocumentation
    study: Study
    planning: Planning
    lessons: tuple[Lesson, ...]
    log: PriorLog

    def _reconcile_parts(self) -> Mapping[str, Part]:
        """Assign the response's measure to differences, and make lessons refer to guesses by id."""
        formula = self.formula
        parts: dict[str, Part] = {"prior_specification": self.prior_specification.assign_measures(formula)}
        if (questions := assign_measures(self.questions, formula)) != self.questions:
            parts["inference_settings"] = self.inference_settings.replace(questions=questions)
        lessons = tuple(lesson.resolve_guesses(self.guesses) for lesson in self.lessons)
        if lessons != self.lessons:
            parts["study_documentation"] = self.study_documentation.replace(lessons=lessons)
        return parts

    @property
    def question(self) -> Question | None:
        """The primary question, or None if there is none."""
        return next((question for question in self.questions if question.leads), None)

    @property
    def has_user_content(self) -> bool:
        """Whether there are any judgements, experts, questions, lessons or study description."""
        return (
            bool(self.guesses or self.a or self.b or self.noise_note or self.questions or self.experts)
            or self.study.is_described
            or bool(self.lessons)
        )
