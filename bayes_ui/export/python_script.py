"""These functions generate a Python script that reproduces an analysis.

Users' text enters the script only through `repr()`, as literals.
"""

import pprint
from collections.abc import Callable, Sequence
from functools import partial

import bayes_core as bc
from bayes_core.app_api import ScenarioBatch
from bayes_ui.session import worker_tasks
from bayes_ui.views import prediction_views, question_views

SCENARIO_FILE = "scenario.json"

_HEADER_TEMPLATE = '''"""Repeats an analysis from Bayes Lab.{beside}

Run it with a Python that has Bayes Lab. After `make run`, that is .venv/bin/python in Bayes Lab's directory.
"""

import io
import sys
{imports}
import bayes_core as bc

# Some consoles cannot encode Greek letters, and would raise UnicodeEncodeError.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(errors="backslashreplace")
'''
_LOAD_TABLE_TEMPLATE = """saved = bc.load_scenario(Path(__file__).with_name({file!r}))
if [source.digest for source in (saved.source, *saved.other_tables.values())] != {digests!r}:
    sys.exit("{file} holds other rows than this analysis was made from. Save the two again, together.")
table = saved.table"""


def generate_script(scenario: bc.Scenario) -> str:
    """Generate the script for `scenario`. A part that cannot be computed prints its error message instead."""
    lines = [_build_header(scenario), _build_table_code(scenario), *_build_fit_lines(scenario)]
    if ScenarioBatch([scenario]).mixture.member_names:
        lines.append("print(post.weights)")
    lines.append(f"print(post.coefficients(level={scenario.level!r}).assign(p_above_zero=post.p_above(0)))")
    for parameter in scenario.data.family.auxiliary_parameters:
        lines.append(f"print(post.{parameter.accessor}(level={scenario.level!r}))")
    lines.append("print(bc.goodness(post))")
    models_error = _find_models_error(scenario)
    builders: dict[str, Callable[[bc.Scenario], list[str]]] = {
        "comparison of models": partial(_build_model_lines, models_error=models_error),
        "answers": partial(_build_answer_lines, has_models=models_error is None),
        "predictions": partial(_build_prediction_lines, models_error=models_error),
        "test score": _build_test_score_lines,
        "pinned fit": _build_pinned_fit_lines,
        "test score of the pinned fit": _build_pinned_test_score_lines,
    }
    for title, build in builders.items():
        try:
            section_lines = build(scenario)
        except bc.InputError as error:
            section_lines = [f"print({f'No {title}. {error}'!r})"]
        if section_lines:
            lines += ["", *section_lines]
    return "\n".join(lines) + "\n"


def _find_models_error(scenario: bc.Scenario) -> bc.InputError | None:
    """Return the error that prevents comparing the models, or None.

    Planning the search counts the models, which can take seconds.
    """
    try:
        worker_tasks.build_search_plan(scenario)
    except bc.InputError as error:
        return error
    return None


# Each builder below returns no lines if the scenario has no such part. It raises InputError where its lines
# would fail, which is why some builders run a computation and discard the result.


def _build_model_lines(scenario: bc.Scenario, models_error: bc.InputError | None) -> list[str]:
    if models_error:
        raise models_error
    prior = "prior" if scenario.coefficient_prior is scenario.prior else f"bc.{scenario.coefficient_prior!r}"
    options = "".join(f"\n    {name}={value!r}," for name, value in scenario.model_options.items())
    return [f"models = bc.compare(\n    data,\n    {prior},{options}\n)", "print(models)"]


def _build_answer_lines(scenario: bc.Scenario, has_models: bool) -> list[str]:
    if not (contrasts := question_views.encode_answerable_questions(scenario, scenario.questions)):
        return []
    lines = [
        f"questions = {_format_records([scenario.questions[i] for i in contrasts])}",
        f"print(post.answers(questions, level={scenario.level!r}).to_string())",
    ]
    if has_models:
        lines.append(f"print(models.answers(questions, level={scenario.level!r}).to_string())")
    return lines


def _build_prediction_lines(scenario: bc.Scenario, models_error: bc.InputError | None) -> list[str]:
    cases = prediction_views.get_shown_cases(scenario)
    predictors = scenario.data.design.predictors
    if not len(cases):
        return []
    prediction_views.Predictions.from_cases(scenario.data, scenario.fit(), cases, scenario.level)
    if scenario.averaged and models_error:
        raise models_error
    source = "models" if scenario.averaged else "post"
    if scenario.uploaded_cases:
        lines = [f"new = saved.cases.dropna(subset={list(predictors)!r})"]
    else:
        lines = [f"new = {pprint.pformat(cases.to_dict('records') or [{}], width=100, sort_dicts=False)}"]
    lines += [
        f"predictions = {source}.predict(new, level={scenario.level!r}, original_units=True)",
        "print(predictions)",
    ]
    if scenario.threshold is not None:
        lines.append(f"print({source}.exceedance(new, {scenario.threshold!r}))")
    return lines


def _build_test_score_lines(scenario: bc.Scenario) -> list[str]:
    if (test_table := scenario.test_table) is None:
        return []
    scenario.fit().score(test_table)
    return [f"print(post.score(saved.test_table, level={scenario.level!r}))"]


def _build_pinned_fit_lines(scenario: bc.Scenario) -> list[str]:
    if scenario.pinned is None:
        return []
    pinned = scenario.as_pinned()
    bc.compare_fits(scenario.fit(), pinned.fit())
    return [
        "# The pinned fit.",
        *_build_fit_lines(pinned, "pinned_"),
        "print(bc.compare_fits(post, pinned_post))",
    ]


def _build_pinned_test_score_lines(scenario: bc.Scenario) -> list[str]:
    if (test_table := scenario.test_table) is None or not _build_pinned_fit_lines(scenario):
        return []
    bc.compare_fits(scenario.fit(), scenario.as_pinned().fit(), test_table)
    return ["print(bc.compare_fits(post, pinned_post, saved.test_table))"]


def _build_table_code(scenario: bc.Scenario) -> str:
    if (example := scenario.source.example) and not scenario.other_tables:
        return f"table = bc.example({example!r}).table"
    other_digests = [source.digest for source in scenario.other_tables.values()]
    return _LOAD_TABLE_TEMPLATE.format(file=SCENARIO_FILE, digests=[scenario.source.digest, *other_digests])


def _build_header(scenario: bc.Scenario) -> str:
    if SCENARIO_FILE not in _build_table_code(scenario):
        return _HEADER_TEMPLATE.format(beside="", imports="")
    return _HEADER_TEMPLATE.format(
        beside=f" Save its {SCENARIO_FILE} beside this file.", imports="from pathlib import Path\n"
    )


def build_data_lines(scenario: bc.Scenario) -> list[str]:
    """Return the lines of code that define `table` and `data`."""
    return [_build_table_code(scenario), _build_regression_code(scenario)]


def _build_regression_code(scenario: bc.Scenario, prefix: str = "") -> str:
    row_arguments = ""
    if scenario.weights:
        row_arguments += f", weights={scenario.weights!r}"
    if scenario.filters:
        row_arguments += f", filters={_format_records(scenario.filters)}"
    if scenario.data.left_out:
        row_arguments += f", left_out={list(scenario.data.left_out)!r}"
    return f"{prefix}data = bc.Regression({scenario.formula!r}, table{row_arguments})\n"


def _build_fit_lines(scenario: bc.Scenario, prefix: str = "") -> list[str]:
    """Return the lines of code that define `data`, any `prior` and `post`, each named with `prefix`."""
    prior = scenario.prior
    lines = [_build_regression_code(scenario, prefix)]
    if prior is None:
        return [*lines, f"{prefix}post = bc.fit({prefix}data)"]
    lines += prior.generate_code(f"{prefix}prior", f"{prefix}data")
    return [*lines, f"{prefix}post = bc.fit({prefix}data, {prefix}prior)"]


def _format_records(records: Sequence[bc.Question | bc.Filter]) -> str:
    """Format `records` as a list of constructor calls, omitting the fields that have their default values."""
    fields = (
        (type(record).__name__, record.model_dump(mode="json", exclude_defaults=True)) for record in records
    )
    calls = (
        f"bc.{class_name}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"
        for class_name, arguments in fields
    )
    return "[" + "".join(f"\n    {call}," for call in calls) + "\n]"
