"""The built-in lessons are scenarios with one lesson each, built on an example or on the user's data."""

from collections.abc import Callable
from dataclasses import dataclass

import bayes_core as bc
from bayes_core import Step
from bayes_core.app_api import course_script, prior_archive, prior_edits
from bayes_ui.lessons import course_script_steps
from bayes_ui.lessons.step_context import get_main_question

_PER_1000_LB = bc.Question(case={"wt": 4}, baseline={"wt": 3})

type LessonContent = tuple[bc.Scenario, list[Step]]


@dataclass(frozen=True)
class BuiltinLesson:
    """A built-in lesson has a title and a function that builds its scenario and steps.

    `build_content` takes the user's scenario, or None to use the lesson's example. `examples` names the
    example data sets whose responses the lesson reveals.
    """

    title: str
    build_content: Callable[[bc.Scenario | None], LessonContent]
    examples: tuple[str, ...]
    accepts_user_data: bool = True

    def build_scenario(self, user_scenario: bc.Scenario | None = None) -> bc.Scenario:
        """Return a scenario that contains only this lesson, built on `user_scenario` if it is given.

        Raises `InputError` if the user's data do not suit the lesson.
        """
        scenario, steps = self.build_content(user_scenario)
        return scenario.replace(lessons=[bc.Lesson(title=self.title, steps=tuple(steps))], set_aside=())


def _round_to_two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _clear_prior(scenario: bc.Scenario) -> bc.Scenario:
    return prior_archive.archive_and_clear_prior(scenario, scenario).replace(
        questions=scenario.questions, informative=False, weak=False
    )


def _estimate_residual_sd(scenario: bc.Scenario) -> float:
    """Return the estimate of σ under the noninformative prior."""
    if not (sigma := float(bc.fit(scenario.regression).sigma()["estimate"])):
        raise bc.InputError(
            "This lesson needs a residual standard deviation above 0, but the model fits every row exactly. "
            "Add rows, or remove a term."
        )
    return sigma


def _build_expert_scenario(
    user_scenario: bc.Scenario | None, example: str, pounds_per_unit: float, d: float
) -> tuple[bc.Scenario, str]:
    """Return a scenario whose active judgements are a proper prior, and a sentence on whose prior it is.

    The prior is an invented expert's on `example` if `user_scenario` is None. Otherwise it is the user's own
    if that is proper, or else a sceptic's, for whom no predictor matters.
    """
    if user_scenario is None:
        weight_column = "weight" if pounds_per_unit == 1 else "wt"
        guesses = [
            bc.Guess(case={weight_column: pounds / pounds_per_unit}, value=mpg, d=d)
            for pounds, mpg in ((2000, 23), (4500, 19))
        ]
        cars = bc.example(example).replace(
            formula=f"mpg ~ {weight_column}", guesses=guesses, a=3, b=48, noise_at=23
        )
        question = bc.Question(
            case={weight_column: 4000 / pounds_per_unit}, baseline={weight_column: 3000 / pounds_per_unit}
        )
        expert_scenario = cars.replace(largest=None, is_inferred=False).with_question(question)
        return expert_scenario, "An expert thinks that a car's weight matters little."
    if user_scenario.uses_selected_judgements and user_scenario.used_indices and user_scenario.pool_members:
        return user_scenario, "The expert's prior is yours."
    cases = bc.weak_prior(user_scenario.regression).cases
    levels = cases.pop(user_scenario.data.response.column)
    guesses = [
        bc.Guess(case={str(name): value for name, value in case.items()}, value=float(f"{level:.4g}"), d=d)
        for case, level in zip(cases.to_dict("records"), levels, strict=True)
    ]
    sceptic = _clear_prior(user_scenario).replace(guesses=guesses, informative=True)
    sigma = _round_to_two_digits(_estimate_residual_sd(user_scenario))
    return prior_edits.with_residual_sd(sceptic, sigma, df=6), "A sceptic thinks that no predictor matters."


def _build_sequential_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    scenario, introduction = _build_expert_scenario(user_scenario, "automobiles", 1, 0.2)
    text = f"{introduction} Watch the rows arrive, and the posterior's curve grow sharper."
    prediction = "How many rows will it take before the posterior is nearer the data than the expert?"
    return scenario, [Step(text=text, view="question", control="rows", start=1, prediction=prediction)]


def _build_prior_weight_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    scenario, introduction = _build_expert_scenario(user_scenario, "mtcars", 1000, 1)
    row_count = _round_to_two_digits(scenario.data.n)
    text = f"{introduction} Between least squares and that, where does the posterior sit?"
    return scenario, [
        Step(
            text=text,
            view="question",
            control="worth",
            low=row_count / 1000,
            high=500 * row_count,
            start=row_count / 10,
        )
    ]


def _build_variance_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    scenario = _clear_prior(user_scenario or bc.example("mtcars").with_question(_PER_1000_LB)).replace(
        informative=True
    )
    sigma = _estimate_residual_sd(scenario)
    row_count = scenario.data.n
    sd_factors = {
        "An expert expects twice the noise that the data show. The surer, the wider every interval.": 2,
        "Another expects half of it, and sureness now narrows the intervals.": 0.5,
        "A third is right. That hardly moves σ, but makes it surer.": 1,
    }
    steps = [
        Step(
            text=text,
            view="noise",
            control="noise worth",
            low=row_count / 10,
            high=30 * row_count,
            start=row_count / 4,
            given={"sigma": _round_to_two_digits(factor * sigma)},
        )
        for text, factor in sd_factors.items()
    ]
    return prior_edits.with_residual_sd(scenario, _round_to_two_digits(sigma), 1), steps


def _build_noninformative_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    text = "With no prior, each interval is that of least squares. σ² is skewed, so it has a shorter one too."
    return _clear_prior(user_scenario or bc.example("oxygen")), [Step(text=text, view="shortest", high=99)]


def _build_approximations_lesson(_: bc.Scenario | None) -> LessonContent:
    steps = [
        Step(
            text=course_script_steps.build_comparison_tables()[name][0],
            view=f"script {name}",
            control="draws",
            start=course_script.DRAW_COUNT,
        )
        for name in course_script_steps.TABLE_TITLES
    ]
    return bc.example("automobiles").with_question(course_script_steps.PER_1000_LB), steps


def _build_model_search_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    text = "Can a random walk find out how probable each model is?"
    scenario = user_scenario or course_script_steps.build_hoff_scenario("oxygen")
    return scenario, [Step(text=text, view="sampler", control="scans", start=10)]


def _build_vague_prior_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    scenario = _clear_prior(user_scenario or bc.example("oxygen")).with_models(prior="g")
    text = "A larger g is a vaguer prior on effects. Can it hurt to know nothing, and say so loudly?"
    prediction = "The intervals on the left do not use g. As g grows, which model will win?"
    return scenario, [Step(text=text, view="models", control="g", low=1, high=1e10, prediction=prediction)]


def _build_robust_prior_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    scenario, introduction = _build_expert_scenario(user_scenario, "mtcars", 1000, 1)
    row_count = _round_to_two_digits(scenario.data.n)
    base_step = Step(
        view="question", control="worth", low=row_count / 20, high=30 * row_count, start=row_count / 20
    )
    return scenario.replace(robust=0), [
        base_step.replace(
            text=f"{introduction} Now let that opinion grow surer, until it outweighs the data.",
            prediction="If the data disagree with a sure expert, will the posterior notice?",
        ),
        base_step.replace(
            text="Now add a robust part: a chance of one in five that the expert is simply wrong.",
            view="weights",
            given={"robust": 0.2},
            prediction="The expert grows just as sure again. Where will the line end up?",
        ),
        Step(
            text="How much doubt does it take? The data multiply each weight by how well it foresaw them.",
            view="weights",
            control="robust",
            start=0,
            given={"worth": row_count},
        ),
    ]


def _build_sample_size_lesson(user_scenario: bc.Scenario | None) -> LessonContent:
    if user_scenario is None:
        question = bc.Question(case={"arm": "therapy"}, baseline={"arm": "control"})
        base = bc.example("anorexia")
        expected_effect = 4.0
        sigma = 7.0
        introduction = (
            "Before a trial, a doctor guesses what family therapy adds to a patient's weight, in lb."
        )
    else:
        question = get_main_question(user_scenario).replace(threshold=None)
        base = _clear_prior(user_scenario)
        if question.coefficient is not None:
            question = get_main_question(base.replace(questions=()))
        expected_effect = bc.fit(user_scenario.regression).answers([question])["estimate"].iloc[0]
        sigma = _round_to_two_digits(_estimate_residual_sd(user_scenario))
        introduction = (
            "Take your data as a pilot study. A guess need not be about a case: this is about a difference."
        )
    transform = question.encode(base.data.design).transform
    effect_size = transform.apply_scalar(expected_effect) or sigma
    low, high = sorted(float(f"{transform.invert(factor * effect_size):.3g}") for factor in (0.25, 2.5))
    d = min(max(_round_to_two_digits((0.6 * effect_size / sigma) ** 2), 1e-9), 1e9)
    guess = bc.Guess(
        case=question.case, baseline=question.baseline, value=float(f"{expected_effect:.3g}"), d=d
    )
    scenario = base.replace(guesses=[guess], informative=True).with_question(
        question.replace(below=effect_size < 0)
    )
    return prior_edits.with_residual_sd(scenario, sigma, 20), [
        Step(text=introduction, view="question", control="guess 0", low=low, high=high),
        Step(
            text="The guess also plans a study. Assurance is its chance of success, doubts included.",
            view="assurance",
            control="guess 0",
            low=low,
            high=high,
            prediction="If the hoped-for difference were twice as large, how many rows would do?",
        ),
        Step(
            text="Power takes the guess for the truth. The less sure it is, the lower the ceiling.",
            view="assurance",
            control="d 0",
            low=_round_to_two_digits(d / 30),
            high=_round_to_two_digits(10 * d),
        ),
    ]


BUILTIN_LESSONS = {
    "arrive": BuiltinLesson("Watch the data arrive", _build_sequential_lesson, ("automobiles",)),
    "worth": BuiltinLesson("How much is an opinion worth?", _build_prior_weight_lesson, ("mtcars",)),
    "noise": BuiltinLesson("What a and b say", _build_variance_lesson, ("mtcars",)),
    "flat": BuiltinLesson("No prior at all", _build_noninformative_lesson, ("oxygen",)),
    "shortcuts": BuiltinLesson(
        "Shortcuts and the exact answer",
        _build_approximations_lesson,
        ("oxygen", "automobiles", "mtcars"),
        accepts_user_data=False,
    ),
    "models": BuiltinLesson("Which model?", _build_model_search_lesson, ("oxygen",)),
    "vague": BuiltinLesson("A vaguer prior is not a safer one", _build_vague_prior_lesson, ("oxygen",)),
    "robust": BuiltinLesson("A confident expert who is wrong", _build_robust_prior_lesson, ("mtcars",)),
    "plan": BuiltinLesson("From a guess to a study's size", _build_sample_size_lesson, ("anorexia",)),
}
