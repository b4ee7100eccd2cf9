"""Example scenarios on the bundled datasets."""

from functools import cache

from bayes_core.datasets.bundled_datasets import DATASETS
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.scenario.edits.judgement_inference import infer_judgements
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.analysis_settings import ModelSettings
from bayes_core.scenario.schema.data_source import Source
from bayes_core.scenario.schema.expert_judgements import Guess

EXAMPLES = tuple(DATASETS)

_FORMULAS = {
    "births": "weight ~ weeks + sex",
    "mtcars": "mpg ~ disp + hp + wt",
    "automobiles": "mpg ~ displacement + horsepower + weight",
    "oxygen": "uptake ~ aerobic * age",
    "anorexia": "weight ~ baseline + arm",
    "plants": "weight ~ group",
    "teeth": "length ~ log2(dose) * source",
    "trees": "log(volume) ~ log(diameter) + log(height)",
    "penguins": "body_mass_g ~ species + sex + flipper_length_mm",
    "crime": "log(crime) ~ log(M) + So + log(Ed) + log(Po1) + log(Po2) + log(LF) + log(M.F)"
    " + log(Pop) + log(NW) + log(U1) + log(U2) + log(GDP) + log(Ineq) + log(Prob) + log(Time)",
    "diabetes": "progression ~ .",
    "diabetes64": "progression ~ .*. + age^2 + bmi^2 + bp^2 + tc^2 + ldl^2 + hdl^2 + tch^2 + ltg^2 + glu^2",
}
# The expert's guesses in David Hitchcock's course script: displacement, horsepower, pounds and mpg.
_CAR_GUESSES = ((150, 100, 2000, 25), (200, 160, 4500, 10), (250, 140, 3000, 20), (100, 80, 1800, 35))
# These are illustrative, not elicited from an expert: weeks of pregnancy, sex, and weight in grams.
_BIRTH_GUESSES = ((36, "boy", 2900), (41, "boy", 3650), (39, "girl", 3200))


@cache
def example(name: str) -> Scenario:
    """Return an example scenario on a bundled dataset.

    Only "births", "mtcars" and "automobiles" include an informative prior.

    Parameters
    ----------
    name : str
        One of `EXAMPLES`.

    Returns
    -------
    Scenario
        The example's data, formula and prior.

    Raises
    ------
    InputError
        If `name` is not in `EXAMPLES`.
    """
    if name not in EXAMPLES:
        choices = format_quoted_list(EXAMPLES, conjunction="or")
        raise InputError(f"There is no example {format_quoted_list([name])}. Choose {choices}.")
    scenario = Scenario(source=Source(example=name), formula=_FORMULAS[name], informative=False)
    if name == "diabetes64":
        return scenario.replace(models=ModelSettings(heredity=False))
    if name == "births":
        guesses = [
            Guess(case={"weeks": weeks, "sex": sex}, value=grams, d=0.25)
            for weeks, sex, grams in _BIRTH_GUESSES
        ]
        return scenario.replace(guesses=guesses, a=5, b=5 * 200**2, noise_at=3650, informative=True)
    if name not in ("mtcars", "automobiles"):
        return scenario
    columns = scenario.data.design.predictors
    pounds_per_unit = 1000 if name == "mtcars" else 1
    guesses = [
        Guess(
            case=dict(zip(columns, (displacement, horsepower, weight / pounds_per_unit), strict=True)),
            value=mpg,
            d=4,
        )
        for displacement, horsepower, weight, mpg in _CAR_GUESSES
    ]
    return infer_judgements(
        scenario.replace(guesses=guesses, a=0.5, b=0.5 / 0.027, noise_at=25, informative=True)
    )
