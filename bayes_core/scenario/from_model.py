"""Conversion of data and a prior from the Python API to a scenario."""

from typing import Any

import pandas as pd

from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.inference import require_subjective_prior
from bayes_core.io.types.column_values import format_level
from bayes_core.priors.linear_pool import SINGLE_MEMBER_NAME, get_members
from bayes_core.priors.prior_base import SubjectivePrior
from bayes_core.priors.pseudo_observations import PseudoObservations
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.schema.expert_judgements import Expert, Guess


def scenario_of(data: Predictors, prior: SubjectivePrior | None = None, name: str = "table") -> Scenario:
    """Build a scenario with the same fit, to save, chart or open in the app.

    Parameters
    ----------
    data : Regression or Predictors
        The formula and the rows. `Predictors` give a scenario whose responses are hidden.
    prior : PseudoObservations or Pool, optional
        The prior. None is the noninformative prior.
    name : str
        The name of the scenario's table.

    Returns
    -------
    Scenario
        A scenario whose table has only the columns that the model uses.

    Raises
    ------
    InputError
        If `prior` is not a subjective prior, or is incompatible with `data`.
    """
    table = data.used_columns
    is_blind = not isinstance(data, Regression)
    scenario = Scenario(
        source=Source.of(table.assign(**{data.response.column: float("nan")}) if is_blind else table, name),
        formula=data.formula,
        weights=data.weight_column,
        filters=data.filters,
        hide_responses=is_blind,
        informative=prior is not None,
    )
    scenario = scenario.replace(left_out=list(scenario.get_row_labels(data.left_out)))
    if prior is None:
        return scenario
    require_subjective_prior(prior).to_mixture(data)  # This rejects a prior that is invalid for `data`.
    judgements_by_expert = {
        expert: _build_judgement_fields(data, member) for expert, member in get_members(prior).items()
    }
    scenario = scenario.replace(robust=prior.robust)
    if judgements_by_expert.keys() <= {"", SINGLE_MEMBER_NAME}:
        return scenario.replace(**judgements_by_expert.popitem()[1])
    weighted = zip(judgements_by_expert.items(), prior.weights, strict=True)
    experts = [Expert(name=expert, weight=weight, **fields) for (expert, fields), weight in weighted]
    return scenario.replace(experts=experts)


def _build_judgement_fields(data: Predictors, prior: PseudoObservations) -> dict[str, Any]:
    def convert_case(case: Any) -> dict[str, Any]:
        specified = (name for name in data.design.predictors if not pd.isna(case.get(name)))
        return {
            name: format_level(case[name]) if name in data.design.levels else case[name] for name in specified
        }

    rows = zip(prior.cases.to_dict("records"), prior.d, prior.baselines, strict=True)
    guesses = [
        Guess(
            case=convert_case(case),
            value=case[data.response.column],
            d=d,
            baseline=None if baseline is None else convert_case(baseline),
        )
        for case, d, baseline in rows
    ]
    return {"guesses": guesses, "a": prior.a, "b": prior.b}
