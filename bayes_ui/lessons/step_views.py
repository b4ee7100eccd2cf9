"""`VIEWS` lists the views that a step can have, by the names that lessons store."""

from functools import partial

from bayes_ui.lessons import course_script_steps, model_steps, posterior_steps
from bayes_ui.lessons.step_context import StepView

VIEWS = {
    "fit": StepView("The fit and its coefficients", posterior_steps.draw_fit_view, draws_rows=True),
    "question": StepView(
        "The fit and the question", posterior_steps.draw_question_view, draws_rows=True, shows_question=True
    ),
    "weights": StepView(
        "The fit and the pool's weights",
        posterior_steps.draw_weights_view,
        draws_rows=True,
        shows_question=True,
    ),
    "shortest": StepView(
        "The fit and two intervals for σ²",
        posterior_steps.draw_hpd_view,
        draws_rows=True,
        shows_question=True,
    ),
    "noise": StepView(
        "The noise and the coefficients", posterior_steps.draw_variance_view, shows_question=True
    ),
    "densities": StepView("Every density", posterior_steps.draw_densities_view),
    "numbers": StepView("The coefficients as numbers", posterior_steps.draw_table_view),
    "models": StepView("The best models", model_steps.draw_models_view),
    "inclusion": StepView("Which terms matter", model_steps.draw_inclusion_view),
    "assurance": StepView("How many rows?", posterior_steps.draw_assurance_view),
    "sampler": StepView("A random walk among models", model_steps.draw_sampler_view, control="scans"),
    "draws": StepView(
        "Draws against the exact answer",
        course_script_steps.draw_convergence_view,
        control="draws",
        shows_question=True,
    ),
} | {
    f"script {name}": StepView(
        f"The course script: {title}",
        partial(course_script_steps.draw_script_view, name),
        control="scans" if name == "gibbs" else "draws",
        get_scenario=partial(course_script_steps.get_scenario, name),
    )
    for name, title in course_script_steps.TABLE_TITLES.items()
}
