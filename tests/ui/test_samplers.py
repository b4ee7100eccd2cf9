"""Tests that the log density of the exported Stan and PyMC programs matches the posterior.

Neither library is a dependency, so the few constructs that the programs use are evaluated with SciPy.
"""

import re
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

import bayes_core as bc
from bayes_ui.export import sampler_code
from tests.ui.test_exports import build_pooled_scenario, build_unsafe_names_scenario

SCENARIOS = {
    "pool": lambda: build_pooled_scenario().replace(weights="cyl"),
    "log response": lambda: build_unsafe_names_scenario().replace(weights="bill_depth_mm"),
    "no opinion on the noise": lambda: bc.example("mtcars").replace(a=0, b=0, weights="cyl"),
}
STAN_FUNCTIONS = {
    "normal_lpdf": lambda y, mean, sd: stats.norm.logpdf(y, mean, sd).sum(),
    "gamma_lpdf": lambda y, shape, rate: stats.gamma.logpdf(y, shape, scale=1 / rate),
    "inv_sqrt": lambda value: value**-0.5,
    "log_sum_exp": lambda log_terms: special.logsumexp(list(log_terms.values())),
    "sqrt": np.sqrt,
    "log": np.log,
    "array": np.array,
}


def evaluate_stan(code, arrays, beta, precision):
    """Return the log density of the Stan program `code` at `beta` and `precision`."""
    blocks = re.findall(r"^(?:transformed \w+|model) \{(.*?)^\}", re.sub("//.*", "", code), re.S | re.M)
    namespace = STAN_FUNCTIONS | arrays | {"beta": beta, "tau": precision, "part": {}, "target": 0.0}
    for statement in " ".join(blocks).split(";"):
        statement = " ".join(statement.split())
        statement = re.sub(r"^(?:matrix|vector)\[.*?\] (\w+) = (.*?)'?$", r"\1 = array(\2)", statement)
        statement = re.sub(r"^real |^vector\[\d+\] part$", "", statement)
        statement = re.sub(r"^(\w+) ~ (\w+)\(", r"target += \2_lpdf(\1 | ", statement)
        exec(re.sub(r"\b(X|G\d+) \*", r"\1 @", statement).replace("./", "/").replace(" |", ","), namespace)
    return namespace["target"]


def evaluate_pymc(code, arrays, beta, precision):
    """Return the log density of the PyMC program `code` at `beta` and `precision`.

    The program samples log(`precision`), so the log Jacobian of that transform is subtracted.
    """
    terms = [-np.log(precision)]

    def add_normal_likelihood(name, mean, sd, observed):
        terms.append(stats.norm.logpdf(observed, mean, sd).sum())

    add_normal_likelihood.dist = stats.norm
    pymc = SimpleNamespace(
        Model=lambda coords: nullcontext(),
        Flat=lambda name, **_: {"beta": beta, "log_tau": np.log(precision)}[name],
        Deterministic=lambda name, value: value,
        Potential=lambda name, value: terms.append(value),
        Normal=add_normal_likelihood,
        Gamma=SimpleNamespace(dist=lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
        logp=lambda distribution, value: distribution.logpdf(value),
        math=np,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "pymc", pymc)
        exec(code, namespace := {"__name__": "exported"})
    namespace["model"](**arrays)
    return sum(terms)


def compute_density_spread(scenario, code, evaluate):
    """Return the range, over posterior draws, of the program's log density minus the posterior's."""
    posterior, differences = scenario.fit(), []
    for *beta, variance in posterior.sample(6, seed=0).to_numpy():
        rows, offset = scenario.data.qr.standardize_contrasts(np.eye(len(beta)))
        log_densities = [
            np.log(weight)
            + stats.multivariate_normal.logpdf(
                np.linalg.solve(rows, beta - offset),
                component.mode,
                variance * component.covariance_factor @ component.covariance_factor.T,
            )
            + stats.gamma.logpdf(1 / variance, component.df / 2, scale=2 / (component.df * component.s))
            for weight, component in posterior.components
        ]
        differences.append(
            evaluate(code, scenario.data.arrays(), np.array(beta), 1 / variance)
            - special.logsumexp(log_densities)
        )
    return np.ptp(differences)


PROGRAMS = {
    "stan": (sampler_code.generate_stan_code, evaluate_stan),
    "pymc": (sampler_code.generate_pymc_code, evaluate_pymc),
}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", SCENARIOS)
def test_exported_program_density_matches_posterior(name, program):
    scenario, (export, evaluate) = SCENARIOS[name](), PROGRAMS[program]
    assert compute_density_spread(scenario, export(scenario), evaluate) < 1e-6


@pytest.mark.parametrize(
    ("program", "correct", "broken"),
    [
        ("stan", "sigma ./ sqrt(w)", "sigma"),
        ("stan", "normal(X * beta, sigma", "normal(X * beta, tau"),
        ("stan", "inv_sqrt(tau)", "sqrt(tau)"),
        ("stan", "y ~ normal(X * beta, sigma ./ sqrt(w));", ""),
        ("pymc", "sigma / np.sqrt(w)", "sigma * np.sqrt(w)"),
        ("pymc", "-log_tau / 2", "-log_tau"),
        ("pymc", "tau) + log_tau", "tau)"),
    ],
)
def test_density_check_detects_mutated_program(program, correct, broken):
    scenario, (export, evaluate) = SCENARIOS["pool"](), PROGRAMS[program]
    assert correct in export(scenario)
    assert compute_density_spread(scenario, export(scenario).replace(correct, broken), evaluate) > 0.01
