"""Tests the structured fields of findings and errors. Messages count from 1, and indices from 0."""

import pickle

import pytest

import bayes_core as bc

CARS = bc.example("mtcars")


def test_conflict_finding_index_counts_inactive_guesses():
    scenario = CARS.with_guess(0, active=False).with_guess(2, value=45, d=0.1)
    check = bc.check(scenario.data, scenario.prior)
    (conflict,) = (finding for finding in check.findings if finding.kind == "guess in conflict")
    assert (conflict.guesses, conflict.figures["guess"]) == ((2,), pytest.approx(45))
    assert conflict.figures["p_value"] == check.guesses.at[2, "p_value"] < 0.01
    assert str(conflict).startswith("The data contradict guess 3: it says 45,")
    assert str(conflict) in check.notes
    assert list(check.guesses.index) == list(bc.guess_influence(scenario.fit()).index) == [1, 2, 3]


def test_leave_one_out_preserves_original_row_indices():
    table = CARS.table.assign(wt=CARS.table["wt"].mask(CARS.table.index == 1))
    loo = bc.leave_one_out(bc.fit(bc.Regression("mpg ~ wt", table)))
    assert list(loo.index[:2]) == [0, 2]
    assert (loo["fitted"] + loo["residual"]).tolist() == pytest.approx(table["mpg"].iloc[loo.index].tolist())


def test_tipping_point_finding_exposes_its_values():
    tipping_point = next(
        finding
        for finding in bc.sensitivity(CARS.data, CARS.prior).findings
        if finding.kind == "interval tips"
    )
    before, after = (
        bc.fit(CARS.data, CARS.prior.with_effective_sample_size(tipping_point.figures["at"] * factor))
        .coefficients()
        .loc[tipping_point.columns[0]]
        for factor in (0.99, 1.01)
    )
    excludes_zero = [row["lower"] * row["upper"] > 0 for row in (before, after)]
    assert excludes_zero == [
        not tipping_point.figures["excludes_zero"],
        tipping_point.figures["excludes_zero"],
    ]


def test_extrapolated_returns_boolean_masks():
    by_predictor, as_combination = bc.extrapolated(
        CARS.data, {"disp": [160, 900, 450], "hp": [110] * 3, "wt": [2.6, 3, 1.6]}
    )
    assert by_predictor["disp"].tolist() == [False, True, False]
    assert (by_predictor[["hp", "wt"]].any(axis=None), as_combination.tolist()) == (
        False,
        [False, True, True],
    )


@pytest.mark.parametrize(
    ("trigger_error", "columns", "guess"),
    [
        (lambda: bc.Regression("mpg ~ weight", CARS.table), ("weight",), None),
        (lambda: bc.Regression("mpg ~ log(am)", CARS.table), ("am",), None),
        (
            lambda: bc.fit(bc.Regression("mpg ~ wt + hp + t", CARS.table.assign(t=2 * CARS.table["wt"]))),
            ("wt", "t"),
            None,
        ),
        (lambda: CARS.with_guess(2, d=-1).fit(), (), 2),
    ],
)
def test_input_error_fields_survive_pickling(trigger_error, columns, guess):
    with pytest.raises(bc.InputError) as exc_info:
        trigger_error()
    copied = pickle.loads(pickle.dumps(exc_info.value))
    assert (copied.columns, copied.guess, str(copied)) == (columns, guess, str(exc_info.value))


@pytest.mark.parametrize(
    ("trigger_error", "message"),
    [
        (lambda: CARS.replace(level=95), "'level' must be at most 0.9999."),
        (lambda: CARS.replace(guesses=[{}, {"d": "big"}]), "'d' of entry 2 of 'guesses' must be a number."),
        (lambda: CARS.replace(colour=1), "'colour' is not a known field."),
        (lambda: CARS.with_models(seed=0.5), "'seed' must be a whole number."),
        (lambda: CARS.with_models(method="x"), "'method' must be 'auto', 'enumerate' or 'gibbs'."),
        (lambda: bc.Guess(case={"wt": [1]}), "'wt' of 'case' must be a number."),
        (lambda: bc.Source(example="x"), "There is no example 'x'."),
        (lambda: bc.Scenario(formula="y ~ x"), "'source' is missing."),
        (lambda: bc.read_table(b"x\n1\n", decimal=";"), "'decimal' must be '.' or ','."),
    ],
)
def test_invalid_fields_raise_readable_messages(trigger_error, message):
    with pytest.raises(bc.InputError) as exc_info:
        trigger_error()
    assert str(exc_info.value) == message
