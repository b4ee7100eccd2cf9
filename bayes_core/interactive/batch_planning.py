"""The module plans the sample size for every frame of a batch of scenarios."""

from bayes_core.interactive.scenario_batch import ScenarioBatch
from bayes_core.scenario.study_planning import build_planner
from bayes_core.study_design.assurance import SampleSizePlanner


def build_batch_planner(batch: ScenarioBatch) -> SampleSizePlanner:
    """Build the sample size planner for `batch`.

    Raises InputError if there is no question, or if the prior carries no information about it.
    """
    return build_planner(batch.first, batch.mixture, batch.level)
