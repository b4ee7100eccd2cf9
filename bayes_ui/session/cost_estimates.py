"""These functions estimate the duration of computations, which decides where they run.

The estimates are in seconds on one core. They are fitted to measurements, and need only be accurate to a
factor of about three.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import bayes_core as bc
from bayes_core.app_api import SearchPlan

# A computation of up to this duration runs in the server process. A longer one runs in a worker.
SHORT_SECONDS = 0.5
# A model search with this `SearchPlan.cost` takes about SHORT_SECONDS, including model averaging.
SHORT_SEARCH_COST = 2**21
# If a drag's frames would take longer than this, they are skipped, and the charts update on release.
MAX_SWEEP_SECONDS = 1.0
FRAME_COUNT = 121

_COSTLY_FIT_SECONDS = 0.1
ROBUST_COMPONENT_COUNT = 4
_LOCK_TIMEOUT_SECONDS = 20
_COSTLY_WORK_LOCK = threading.Lock()


def count_components(scenario: bc.Scenario) -> int:
    """Return a bound on the number of conjugate priors that the scenario's prior mixes."""
    if not scenario.informative:
        return 1
    expert_count = len(scenario.experts) if scenario.pooled else 1
    return max(expert_count, 1) + (ROBUST_COMPONENT_COUNT if scenario.robust else 0)


def estimate_fit_seconds(scenario: bc.Scenario) -> float:
    """Return the seconds to encode the prior, fit it and answer the questions, or 0 without valid data."""
    try:
        column_count = len(scenario.data.design.names)
    except bc.InputError:
        return 0.0
    guess_count = sum(len(judgements.guesses) for judgements in scenario.all_judgements)
    case_count = guess_count + len(scenario.questions)
    return count_components(scenario) * (1e-3 + 4e-9 * column_count**3) + 1e-4 * case_count


def estimate_sweep_seconds(scenario: bc.Scenario) -> float:
    """Return the seconds to compute a drag's frames in one batch."""
    return FRAME_COUNT * count_components(scenario) * (2e-4 + 1e-8 * len(scenario.data.design.names) ** 2)


def estimate_search_seconds(plan: SearchPlan) -> float:
    """Return the seconds to run the model search `plan` and average its models."""
    return SHORT_SECONDS * plan.cost / SHORT_SEARCH_COST


def estimate_sensitivity_seconds(scenario: bc.Scenario, component_count: int, search_work: float) -> float:
    """Return the seconds for a sensitivity analysis. `search_work` is the cost of one search, or 0."""
    column_count = len(scenario.data.design.names)
    return bc.Sensitivity.POINT_COUNT * (
        component_count * (1e-3 + 1e-8 * column_count**3) + 1.5e-8 * search_work
    )


def estimate_scoring_seconds(scenario: bc.Scenario, row_count: int) -> float:
    """Return the seconds to score or predict `row_count` rows under each component of the prior."""
    column_count = len(scenario.data.design.names)
    per_row = 3e-7 + 1e-8 * column_count + 1e-10 * column_count**2
    return count_components(scenario) * (0.01 + row_count * per_row) + estimate_fit_seconds(scenario)


def estimate_assurance_seconds(scenario: bc.Scenario) -> float:
    """Return the seconds to compute the assurance for sample size planning."""
    per_component = 0.15 + 0.005 * len(scenario.data.design.names) if scenario.planning.use_prior else 0.01
    return count_components(scenario) * per_component


def estimate_write_seconds(cell_count: int) -> float:
    """Return the seconds to write a table as text."""
    return 1e-6 * cell_count


def estimate_save_seconds(scenario: bc.Scenario) -> float:
    """Return the seconds to serialize the scenario's uploaded tables."""
    sources = scenario.source, *scenario.other_tables.values()
    return estimate_write_seconds(sum(source.rows.table_bytes // 8 for source in sources if source.rows))


def is_costly(scenario: bc.Scenario) -> bool:
    """Return whether fitting the scenario, as every page does, would noticeably delay other visitors."""
    return estimate_fit_seconds(scenario) > _COSTLY_FIT_SECONDS


@contextmanager
def lock_if_costly(scenario: bc.Scenario) -> Iterator[None]:
    """Hold a global lock if the scenario is costly, so that such scenarios together use one thread.

    After `_LOCK_TIMEOUT_SECONDS`, the block runs without the lock.
    """
    is_acquired = is_costly(scenario) and _COSTLY_WORK_LOCK.acquire(timeout=_LOCK_TIMEOUT_SECONDS)
    try:
        yield
    finally:
        if is_acquired:
            _COSTLY_WORK_LOCK.release()
