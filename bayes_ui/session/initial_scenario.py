"""The module loads the scenario that a new visitor starts with."""

import os
from functools import cache
from pathlib import Path

import bayes_core as bc
from bayes_core.app_api import model_changes

INITIAL_FILE_ENV = "BAYES_LAB_OPEN"


@cache
def load_initial_scenario() -> bc.Scenario:
    """Load the file given to `bayes-lab`, or else the births example with its illustrative prior."""
    if not os.environ.get(INITIAL_FILE_ENV):
        return bc.example("births")
    return read_scenario(Path(os.environ[INITIAL_FILE_ENV]))


def read_scenario(path: Path) -> bc.Scenario:
    """Load the scenario file at `path`, or create an initial scenario if `path` is a data file."""
    if path.suffix.lower() == ".json":
        return bc.load_scenario(path)
    return model_changes.create_initial_scenario(bc.Source.read(path, path.name))
