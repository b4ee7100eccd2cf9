"""`samplers` checks the exported PyMC and Stan code against the exact posterior."""

import logging
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import bayes_core as bc
from bayes_ui.export import sampler_code
from benchmarks.utils import format_markdown_table

DRAW_COUNT = 5000
CARS = bc.example("mtcars").replace(formula="mpg ~ wt", a=5, b=45)
SLOPE_GUESS = bc.Guess(case={"wt": 4}, baseline={"wt": 3}, value=-3, d=0.25)
CONFLICTING_EXPERT = bc.Expert(
    name="B", guesses=[bc.Guess(case={"wt": w}, value=y, d=0.25) for w, y in ((2, 22), (4.5, 19))], a=2, b=32
)
SCENARIOS = {
    "A case and a slope": CARS.replace(guesses=[bc.Guess(case={"wt": 3}, value=22, d=0.5), SLOPE_GUESS]),
    "A slope alone, with weights": CARS.replace(guesses=[SLOPE_GUESS], a=0, b=0, weights="cyl"),
    "A pool with a robust component": CARS.replace(
        experts=[bc.Expert(name="A", weight=0.01), CONFLICTING_EXPERT], speaker=0, robust=0.2
    ),
}


def _sample_pymc(scenario):
    import pymc as pm

    namespace = {"__name__": "exported"}
    exec(sampler_code.generate_pymc_code(scenario), namespace)
    model = namespace["model"](**scenario.data.arrays())
    trace = pm.sample(
        DRAW_COUNT, model=model, chains=4, cores=1, random_seed=1, progressbar=False, target_accept=0.95
    )
    return trace.posterior["beta"].to_numpy().reshape(4 * DRAW_COUNT, -1)


def _sample_stan(scenario):
    from cmdstanpy import CmdStanModel

    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory) / "prior.stan").write_text(sampler_code.generate_stan_code(scenario))
        data = scenario.data.arrays() | {"N": scenario.data.n}
        fit = CmdStanModel(stan_file=path).sample(
            data, chains=4, iter_sampling=DRAW_COUNT, seed=1, show_progress=False
        )
        return fit.stan_variable("beta")


def run():
    """Yield the table of sampling errors, omitting any sampler that is not installed."""
    logging.disable(logging.WARNING)
    programs = {"PyMC": ("pymc", _sample_pymc), "Stan": ("cmdstanpy", _sample_stan)}
    rows = []
    for program, (module, sample) in programs.items():
        if not find_spec(module):
            continue
        for name, scenario in SCENARIOS.items():
            exact = scenario.fit().coefficients()
            draws = sample(scenario)
            max_standardised_error = (np.abs(draws.mean(axis=0) - exact["estimate"]) / exact["sd"]).max()
            coverage = ((draws > exact["lower"].to_numpy()) & (draws < exact["upper"].to_numpy())).mean()
            rows.append((program, name, f"{max_standardised_error:.3f}", f"{coverage:.1%}"))
    header = (
        "Program",
        "Prior",
        "Largest error of a mean, in posterior SDs",
        "Draws inside the exact 95% intervals",
    )
    yield format_markdown_table("Exported priors against the exact posterior", header, rows)
