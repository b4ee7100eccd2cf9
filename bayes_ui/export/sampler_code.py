"""The prior is exported as Stan and PyMC code, as the starting point for a larger model.

Each mixture component states that G·β ~ N(g, σ²I). Users' text enters the code only as escaped
literals.
"""

import json
import pprint
from typing import Any

import bayes_core as bc
from bayes_core.app_api import ScenarioBatch
from bayes_ui.export.python_script import build_data_lines

_STAN_TEMPLATE = """// A prior from Bayes Lab {version}, in a linear model to build on.
// The formula is {formula}.
// The columns of X are {names}.
// y is on the model's scale, less any offset. w are the rows' weights, with a mean of one.
data {{
  int<lower=0> N;
  matrix[N, {k}] X;
  vector[N] y;
  vector<lower=0>[N] w;
}}
transformed data {{{constants}
}}
parameters {{
  vector[{k}] beta;
  real<lower=0> tau;
}}
transformed parameters {{
  real sigma = inv_sqrt(tau);
}}
model {{
  // In each part of the prior, G * beta is about g, give or take sigma.
  vector[{count}] part;{parts}
  target += log_sum_exp(part);
  {likelihood}
}}
"""
_PYMC_TEMPLATE = '''"""A prior from Bayes Lab {version}, in a linear model to build on."""

from functools import reduce

import numpy as np
import pymc as pm

NAMES = {names}
# In each part of the prior, G @ beta is about g, give or take sigma, and 1/sigma² is Gamma(a, rate b).
PARTS = {parts}


def model(X, y, w):
    """y is on the model's scale, less any offset. w are the rows' weights, with a mean of one."""
    with pm.Model(coords={{"coefficient": NAMES}}) as built:
        beta = pm.Flat("beta", dims="coefficient", initval=np.linalg.lstsq(X, y, rcond=None)[0])
        log_tau = pm.Flat("log_tau", initval=-np.log(np.var(y) or 1))
        tau, sigma = pm.math.exp(log_tau), pm.Deterministic("sigma", pm.math.exp(-log_tau / 2))
        logs = []
        for part in PARTS:
            G, g = np.reshape(part["G"], (-1, len(NAMES))), np.array(part["g"])
            guesses = pm.logp(pm.Normal.dist(pm.math.dot(G, beta), sigma), g).sum()
            noise = pm.logp(pm.Gamma.dist(part["a"], part["b"]), tau) + log_tau if part["a"] else 0
            logs.append(part["log_weight"] + guesses + noise)
        pm.Potential("prior", reduce(pm.math.logaddexp, logs))
        {likelihood}
    return built
'''
_PYMC_MAIN_TEMPLATE = """

if __name__ == "__main__":
    import sys
    from pathlib import Path

    import bayes_core as bc

{data}
    trace = pm.sample(2000, model=model(**data.arrays()), random_seed=1, nuts={{"target_accept": 0.95}})
    print(trace.posterior["beta"].mean(("chain", "draw")).to_series())
"""


def generate_stan_code(scenario: bc.Scenario) -> str:
    """Generate a Stan program for the scenario's model and prior."""
    names = scenario.data.design.names
    constants = []
    statements = []
    for i, component in enumerate(_export_prior_components(scenario), 1):
        terms = [repr(component["log_weight"])]
        if rank := len(component["g"]):
            rows = ",\n    ".join(map(repr, component["G"]))
            constants += [
                f"matrix[{rank}, {len(names)}] G{i} = [\n    {rows}\n  ];",
                f"vector[{rank}] g{i} = {component['g']!r}';",
            ]
            terms.append(f"normal_lpdf(g{i} | G{i} * beta, sigma)")
        terms.append(
            f"gamma_lpdf(tau | {component['a']!r}, {component['b']!r})" if component["a"] else "-log(tau)"
        )
        statements.append(f"part[{i}] = {' + '.join(terms)};")
    return _STAN_TEMPLATE.format(
        version=bc.__version__,
        formula=json.dumps(scenario.formula),
        names=json.dumps(names),
        k=len(names),
        likelihood=scenario.data.family.stan_likelihood,
        count=len(statements),
        constants="".join(f"\n  {line}" for line in constants),
        parts="".join(f"\n  {line}" for line in statements),
    )


def generate_pymc_code(scenario: bc.Scenario) -> str:
    """Generate a PyMC module for the model and prior, with a main block that samples unless blinded."""
    components_literal = pprint.pformat(
        _export_prior_components(scenario), width=110, sort_dicts=False, compact=True
    )
    code = _PYMC_TEMPLATE.format(
        version=bc.__version__,
        names=repr(scenario.data.design.names),
        parts=components_literal,
        likelihood=scenario.data.family.pymc_likelihood,
    )
    if scenario.is_blind:
        return code
    lines = "\n".join(build_data_lines(scenario)).strip().split("\n")
    return code + _PYMC_MAIN_TEMPLATE.format(data="\n".join(f"    {line}" for line in lines))


def _export_prior_components(scenario: bc.Scenario) -> list[dict[str, Any]]:
    return ScenarioBatch([scenario]).mixture.export_components(scenario.data)
