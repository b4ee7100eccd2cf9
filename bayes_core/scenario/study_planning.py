"""Sample size planning for a scenario's primary question."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
import pandas as pd

from bayes_core.array_utils import PerFrame
from bayes_core.elicitation.suggested_comparisons import get_group_levels
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.errors import InputError
from bayes_core.formatting import format_number, truncate_text
from bayes_core.inference import require_subjective_prior
from bayes_core.io.types.column_values import format_level
from bayes_core.posterior.question_encoding import EncodedContrast, find_changed_predictors
from bayes_core.scenario.derived_prior import ScenarioWithPrior
from bayes_core.scenario.schema.study_description import PlannedSize as PlannedSize
from bayes_core.study_design.assurance import COARSE_NODE_COUNT, SampleSize
from bayes_core.study_design.assurance import SampleSizePlanner as SampleSizePlanner
from bayes_core.study_design.planned_design import Allocation

# A ratio such as 2:1 is kept exact by rounding to whole blocks. One such as 33:67 would cost too many rows.
_MAX_BLOCK_SIZE = 20
_MAX_GROUPS = 8


def get_allocation(scenario: ScenarioWithPrior) -> Allocation | None:
    """Return the shares of the groups of `planning.by`, or None if it has no groups in this model.

    A group that is not in `planning.shares` has a share of 1.
    """
    by, shares = scenario.planning.by, scenario.planning.shares
    groups = get_group_levels(scenario.data, by) if by in scenario.data.design.predictors else []
    return {by: {name: shares.get(name, 1.0) for name in map(format_level, groups)}} if groups else None


def compute_sample_size(scenario: ScenarioWithPrior) -> SampleSize:
    """Compute the assurance and power of the scenario's question at 50 sample sizes."""
    planner = build_planner(
        scenario, require_subjective_prior(scenario.prior).to_mixture(scenario.data), scenario.level
    )
    settings = scenario.planning
    return SampleSize.from_planner(
        planner, planner.make_size_grid(settings.target), settings.target, settings.use_prior
    )


def build_planner(scenario: ScenarioWithPrior, mixture: MixturePrior, level: PerFrame) -> SampleSizePlanner:
    """Return the planner for the scenario's question. `mixture` and `level` may have a frame axis."""
    contrast = _encode_question(scenario)
    threshold = contrast.transform.apply_scalar(contrast.threshold)
    return SampleSizePlanner(
        scenario.data,
        mixture,
        contrast.row,
        threshold,
        contrast.is_below,
        level,
        get_allocation(scenario),
        COARSE_NODE_COUNT,
    )


def _encode_question(scenario: ScenarioWithPrior) -> EncodedContrast:
    if scenario.question is None:
        raise InputError("Choose the question that the study is to answer.")
    return scenario.question.encode(scenario.data.design)


def describe_success(scenario: ScenarioWithPrior) -> str:
    """Return the criterion of a successful study as a sentence."""
    contrast = _encode_question(scenario)
    analysis = "with" if scenario.planning.use_prior else "without"
    direction = "below" if contrast.is_below else "above"
    return (
        f"Success is that, analysed {analysis} the prior, the {100 * scenario.level:.4g}% interval for the "
        f"{contrast.measure} ({truncate_text(contrast.title, 1000)}) lies wholly {direction} "
        f"{format_number(contrast.threshold, 6)}."
    )


def get_group_shares(scenario: ScenarioWithPrior) -> tuple[str, dict[str, float]]:
    """Return the predictor whose groups are the study's arms, and their shares. Both are empty if none is.

    Without an allocation, those are the groups that the question compares, as frequent as in the rows.
    """
    if allocation := get_allocation(scenario):
        return next((name, dict(shares)) for name, shares in allocation.items())
    data, question = scenario.data, scenario.question
    if question is None:
        return "", {}
    compared = find_changed_predictors(data.design, question.case, question.baseline) or [
        name for name in data.design.predictors if (question.coefficient or "").partition("[")[0] == name
    ]
    for name in compared:
        if 1 < len(groups := get_group_levels(data, name)) <= _MAX_GROUPS:
            counts = np.unique(data.variables[name, name in data.design.levels], return_counts=True)[1]
            # The synthetic rows of ranges represent equal groups, even if their counts differ.
            shares = [1.0] * len(groups) if scenario.source.ranges else counts.tolist()
            return name, dict(zip(map(format_level, groups), shares, strict=True))
    return "", {}


def allocate_rows(row_count: int, shares: dict[str, float]) -> dict[str, int]:
    """Divide at least `row_count` rows among groups, each rounded up so that the shares' ratio holds."""
    total = sum(shares.values())
    fractions = {name: Fraction(share / total).limit_denominator(10**6) for name, share in shares.items()}
    block_size = math.lcm(*(fraction.denominator for fraction in fractions.values()))
    if block_size <= _MAX_BLOCK_SIZE:
        row_count = math.ceil(row_count / block_size) * block_size
    return {name: math.ceil(row_count * fraction) for name, fraction in fractions.items()}


def freeze_plan[S: ScenarioWithPrior](before: ScenarioWithPrior, after: S) -> S:
    """Return `after`, which has gained data or responses, with the sample size that `before` planned."""
    if after.planning.planned is None and before.informative and before.question:
        with suppress(InputError):  # Such a prior gave no sample size, so none was planned.
            return after.replace(planning=after.planning.replace(planned=_build_plan(before)))
    return after


def _build_plan(scenario: ScenarioWithPrior) -> PlannedSize:
    result = compute_sample_size(scenario)
    by, shares = get_group_shares(scenario)
    curve = result.table.clip(0, 1).round(6)
    return PlannedSize(
        time=datetime.now(UTC).replace(microsecond=0),
        responses_seen=scenario.log.responses_shown,
        criterion=describe_success(scenario),
        target=result.target,
        ceiling=min(result.ceiling, 1),
        smallest=result.smallest,
        by=by,
        group_sizes=allocate_rows(result.smallest, shares) if result.smallest else {},
        curve=tuple(curve.itertuples(name=None)),
    )


def get_planned_size(plan: PlannedSize) -> SampleSize:
    """Convert a stored `plan` back to a result of `sample_size`."""
    table = pd.DataFrame(plan.curve, columns=["n", "assurance", "error", "power"]).set_index("n")
    return SampleSize(table, plan.ceiling, plan.target, plan.smallest, ())
