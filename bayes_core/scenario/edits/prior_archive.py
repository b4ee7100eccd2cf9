"""These edits archive a prior that does not fit the current data or response, and restore it later.

The archive is the scenario's `set_aside` field.
"""

from contextlib import suppress
from typing import Any

from bayes_core.errors import InputError
from bayes_core.formula.formula_parser import parse_response
from bayes_core.scenario.edits.experts import make_blank_guesses
from bayes_core.scenario.edits.remembered_tables import store_table_settings
from bayes_core.scenario.example_scenarios import EXAMPLES, example
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.analysis_settings import AnalysisSettings
from bayes_core.scenario.schema.archived_prior import ArchivedPrior

# Like the prior, these fields are specific to one response, so they are archived with it.
_RESPONSE_FIELDS = ("new_cases", "threshold", "questions", "lessons", "log")
_FIELDS_RETAINED_ON_RESET = ("set_aside", "table_settings", "lessons", "uploaded_cases", "test_rows")
_DEFAULT_SETTINGS = AnalysisSettings(formula="")


def get_response_column(settings: AnalysisSettings) -> str:
    """Return the name of the response column, or "" if the formula's response cannot be parsed."""
    with suppress(InputError):
        return parse_response(settings.formula).column
    return ""


def get_study_key(scenario: Scenario) -> tuple[str, str]:
    """Return a key that is equal for scenarios about the same response of the same data."""
    return scenario.source.title, get_response_column(scenario)


def has_user_input(settings: AnalysisSettings, example_name: str | None) -> bool:
    """Return whether the user has entered content, beyond changing the numbers of an example."""
    if example_name not in EXAMPLES:
        return settings.has_user_content
    return (
        bool(settings.questions or settings.pinned or settings.lessons)
        or settings.study.is_described
        or has_user_prior(settings, example_name)
    )


def has_user_prior(settings: AnalysisSettings, example_name: str) -> bool:
    """Return whether the user has added a guess, a note, a judgement or an expert to an example's prior."""
    example_cases = [guess.case for guess in example(example_name).guesses]
    user_edits = (
        guess.note or (guess.value is not None and (guess.case not in example_cases or guess.baseline))
        for guess in settings.guesses
    )
    return bool(settings.noise_note or settings.experts) or settings.was_interviewed or any(user_edits)


def archive_current_prior(scenario: Scenario) -> tuple[ArchivedPrior, ...]:
    """Return the scenario's archive with its current prior appended.

    An empty prior is not appended, nor is an unmodified example's, which can always be reloaded.
    """
    source = scenario.source
    is_unmodified_example = source.example and _is_same_prior(example(source.example), scenario)
    if not scenario.has_user_content or (is_unmodified_example and not scenario.study.is_described):
        return scenario.set_aside
    entry = ArchivedPrior(
        **scenario.get_parts(AnalysisSettings),
        title=source.title,
        example=source.example,
        left_out=scenario.left_out,
        file=source.identity if scenario.left_out else "",
    )
    return (*(other for other in scenario.set_aside if other != entry), entry)


def archive_and_clear_prior(old: Scenario, new: Scenario) -> Scenario:
    """Return `new` with an empty prior, and with the prior of `old` archived."""
    return new.replace(
        **_get_response_settings(_DEFAULT_SETTINGS),
        informative=new.informative,
        weak=new.weak,
        set_aside=archive_current_prior(old),
    )


def restore_entry(scenario: Scenario, entry: ArchivedPrior, prior_only: bool = False) -> Scenario:
    """Remove `entry` from the archive, and apply its settings to the scenario.

    With `prior_only`, only the prior and the settings specific to the response are applied.
    """
    scenario = discard_entry(scenario, entry)
    if prior_only:
        return scenario.replace(**_get_response_settings(entry))
    left_out = entry.left_out if entry.file == scenario.source.identity else scenario.left_out
    return scenario.replace(**entry.get_parts(AnalysisSettings), left_out=left_out)


def discard_entry(scenario: Scenario, entry: ArchivedPrior) -> Scenario:
    """Return the scenario with `entry` removed from its archive."""
    return scenario.replace(set_aside=[other for other in scenario.set_aside if other != entry])


def switch_scenario(scenario: Scenario, target: Scenario) -> Scenario:
    """Return `target` with the archive and table settings of `scenario`, whose prior is archived too."""
    archive = [entry for entry in archive_current_prior(scenario) if not _is_same_prior(entry, target)]
    return target.replace(set_aside=archive, table_settings=store_table_settings(scenario).table_settings)


def with_example(scenario: Scenario, name: str) -> Scenario:
    """Switch to the example called `name`, restoring its latest archived settings if there are any."""
    new = example(name).replace(
        set_aside=archive_current_prior(scenario),
        table_settings=store_table_settings(scenario).table_settings,
    )
    entry = next((entry for entry in reversed(new.set_aside) if entry.example == name), None)
    return restore_entry(new, entry) if entry else new


def reset_scenario(scenario: Scenario) -> Scenario:
    """Reset an example to its defaults, or clear the prior of any other scenario.

    Uploads and lessons are kept. So is the log, unless the reset changes the response.
    """
    if name := scenario.source.example:
        retained = {field: getattr(scenario, field) for field in _FIELDS_RETAINED_ON_RESET}
        is_same_response = get_response_column(example(name)) == get_response_column(scenario)
        return example(name).replace(
            **retained, log=scenario.log if is_same_response else _DEFAULT_SETTINGS.log
        )
    # A remote expert is still to be asked about the same cases.
    blank_guesses = make_blank_guesses(scenario) if scenario.invitation else []
    return scenario.replace(
        prior_specification=_DEFAULT_SETTINGS.prior_specification,
        guesses=blank_guesses,
        informative=bool(scenario.source.ranges),
        weak=False,
    )


def _is_same_prior(first: AnalysisSettings, second: AnalysisSettings) -> bool:
    """Return whether both have the same response-specific settings, ignoring `informative` and `weak`."""
    first, second = (
        _DEFAULT_SETTINGS.replace(**_get_response_settings(settings), informative=True, weak=False)
        for settings in (first, second)
    )
    return first == second


def _get_response_settings(settings: AnalysisSettings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in ("prior_specification", *_RESPONSE_FIELDS)}
