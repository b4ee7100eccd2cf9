"""Tests formula parsing, design matrix encoding and the formula builder."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.formula import formula_builder
from bayes_core.formula.expressions import quote_name
from bayes_core.formula.formula_parser import parse_formula

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {name: RNG.uniform(1, 3, 90) for name in "yabc"}
    | {
        "g": RNG.choice(list("pqr"), 90),
        "h": RNG.choice(list("uv"), 90),
        "k": RNG.choice([4, 6, 10], 90),
    }
)
EVAL_NAMESPACE = {name: TABLE[name].to_numpy() for name in "abc"} | {
    "two": np.float64(2),
    "half": np.float64(0.5),
}
SPECIAL_COLUMN_NAMES = [
    "a b",
    "a.b",
    "a[0]",
    'say "hi"',
    "it's",
    "50%",
    "größe",
    "**b**",
    "<i>x</i>",
    "a`b",
    "a:b",
    "Intercept",
    "sigma2",
    "1",
    "a\\",
    "log",
]


def get_design_names(formula):
    return bc.Regression(formula, TABLE).design.names


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ a * b", "Intercept a b a:b"),
        ("y ~ a:b + c", "Intercept c a:b"),
        ("y ~ (a + b) * c - a:c", "Intercept a b c b:c"),
        ("y ~ . - g - h - k", "Intercept a b c"),
        ("y ~ a + a^2", "Intercept a a^2"),
        ("y ~ a + a**2", "Intercept a a^2"),
        ("y ~ a + I(a^2) + I(a**2)", "Intercept a a^2"),
        ("sqrt(y) ~ log(a) + log(a)^2 + b^-1", "Intercept log(a) log(a)^2 b^-1"),
        ("y ~ 1", "Intercept"),
        ("y ~ (a + b + c)^2 - a:b", "Intercept a b c a:c b:c"),
        ("y ~ h / a + I(a/b) + offset(c)", "Intercept h[v] I(a/b) h[u]:a h[v]:a"),
        ("y ~ scale(a, scale = FALSE) + log(b, 10)", "Intercept centre(a) log10(b)"),
        ("y ~ a + g + h - 1", "a g[p] g[q] g[r] h[v]"),
        ("y ~ 0 + a", "a"),
        ("y ~ C(k)", "Intercept k[6] k[10]"),
        ('y ~ C(g, ref="q") + g:a', "Intercept g[p] g[r] g[q]:a g[p]:a g[r]:a"),
    ],
)
def test_formula_expands_to_expected_design_columns(formula, expected):
    assert get_design_names(formula) == expected.split()


@pytest.mark.parametrize(
    "right_hand_side",
    ["g * a", "g:a", "g:h", "g + g:h", "g * h * a", "g:h - 1", "a + g:a - 1", "C(k) * h + g:b", "g:h:a + b"],
)
def test_categorical_encoding_spans_same_space_as_patsy(right_hand_side):
    ols = smf.ols(f"y ~ {right_hand_side}", TABLE).fit()
    posterior = bc.fit(bc.Regression(f"y ~ {right_hand_side}", TABLE))
    expected = ols.get_prediction(TABLE).summary_frame().drop(columns="mean_se")
    assert_allclose(posterior.predict(TABLE), expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + (1 | g)", "Random effects"),
        ("y ~ (a | g)", "Random effects"),
        ("y ~ (1 + a | g)", "Random effects"),
        ("y ~ (0 + a || g)", "Random effects"),
        ("y ~ a + Error(g)", "Random effects"),
        ("y ~ ns(a, df = 3)", "Splines"),
        ("cbind(y, a) ~ b", "Several responses"),
        ("y ~ I(a > 2)", "groups from conditions"),
        ("y ~ factor(cut(a, 3))", "groups from conditions"),
        ("lm(y ~ a, data = d)", "formula alone"),
        ("y ~ d$a", "without its table"),
        ("factor(g) ~ a", "response must be a number"),
        ("I(y - a) ~ b", r"offset\(a\)"),
        ("1 / y ~ a", r"cannot be I\(1/y\)"),
        ("scale(y) ~ a", r"cannot be scale\(y\)"),
        ("log(log(y)) ~ a", "cannot be"),
        ("log(5 - y) ~ a", "cannot be"),
        ("y ~ a:offset(b)", "added by itself"),
        ("y ~ offset(y)", "both sides"),
        ("y ~ I(2)", "constant"),
        ("y ~ poly(a, b)", "degree of poly"),
        ("y ~ poly(k, 3)", "needs over 3 different values"),
        ("y ~ poly(a, 2, simple = TRUE)", "only degree and raw"),
        ("y ~ relevel(factor(k), ref = 6)", 'write ref = "6"'),
        ("y ~ factor(g, levels = c('q', 'p'))", "lack 'r'"),
        ("y ~ log(a - b)", r"log\(a - b\) is not defined: 'a' is .* and 'b' is .* in row"),
        ("y ~ I(" + "a + " * 200 + "b)", "limit of 100 parts"),
        ("y ~ I(" + "-" * 5000 + "b)", "limit of 100 parts"),
        ("y ~ " + "log(" * 99 + "a" + ")" * 99, "nests brackets"),
        ("y ~ poly(a, 20):poly(b, 20):poly(c, 20)", "limit of 500"),
        ("y ~ tanh(a)", r"cannot call tanh\(\)"),
        ("y ~ __import__('os').system('true')", "cannot call __import__"),
        ("y ~ {a}", "needs a column's name"),
        ("y ~ a^0.5", "whole number"),
        ("y ~ a^99", "whole number"),
        ("y ~ g^2", "'g' must be numeric"),
        ("y ~ A", "Did you mean a"),
        ("y ~ a - zz", "no column 'zz'"),
        ("y ~ a +", "ends where it needs"),
        ("y ~ y + a", "both sides"),
        ("g ~ a", "'g' must be numeric"),
        ("y + a ~ b", "several columns"),
        ("y", "needs a response"),
        ("y ~ -1", "no terms"),
        ('y ~ C(g, ref="z")', "no category 'z'"),
        ("y ~ " + "(" * 99 + "a" + ")" * 99, "nests brackets"),
        ("y ~ " + "a + " * 9000 + "b", "limit of 20,000"),
        ("y ~ " + "*".join(f"a^{i}" for i in range(1, 21)), "limit of 500"),
        ("y ~ g * h * C(k) * a * b * c * a^2 * b^2", "limit of 500"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_formula_raises_input_error(formula, message):
    with pytest.raises(bc.InputError, match=message):
        get_design_names(formula)


@pytest.mark.parametrize("name", SPECIAL_COLUMN_NAMES)
def test_special_column_names_are_supported(name):
    table = TABLE[["y", "a", "b", "c"]].rename(columns={"c": name})
    data = bc.Regression(f"y ~ a * b + {quote_name(name)}", table)
    expected = bc.fit(bc.Regression("y ~ a * b + c", TABLE))
    assert_allclose(bc.fit(data).predict(table), expected.predict(TABLE))
    assert bc.fit(data).sample(2).columns.is_unique
    assert bc.compare(data).inclusion.index.is_unique
    assert parse_formula(str(data.design.formula), list(table)) == data.design.formula


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("y ~ a", {"a": TABLE["a"].mask(TABLE.index == 4, np.inf)}, "'a' is infinite: ∞ in row 5"),
        (
            "y ~ log(a)",
            {"a": TABLE["a"].mask(TABLE.index == 2, 0)},
            r"log\(a\) is not defined: 'a' is 0 in row 3",
        ),
        ("y ~ a^20", {"a": TABLE["a"] * 1e30}, "beyond"),
        ("y ~ a", {"a": [f"id{i}" for i in range(90)]}, "identifier"),
        ("y ~ C(a)", {}, "identifier"),
        ("y ~ a", {"a": TABLE["a"].astype(str).mask(TABLE.index == 6, "lost")}, "row 7 has 'lost'"),
        ("y ~ k", {"k": TABLE["k"].astype(str)}, "stored as text"),
        ("y ~ a", {"a": pd.timedelta_range("1h", periods=90)}, "Turn them into numbers"),
        ("y ~ a + b", {"a": np.nan}, "No rows are left.*90 in 'a'"),
    ],
)
def test_invalid_columns_raise_input_error(formula, changes, message):
    with pytest.raises(bc.InputError, match=message):
        bc.data_alone(bc.Regression(formula, TABLE.assign(**changes)))


def test_missing_values_drop_rows_only_in_model_columns():
    penguins = bc.example("penguins").table
    assert bc.Regression("body_mass_g ~ species", penguins).dropped == 2
    data = bc.Regression("body_mass_g ~ sex", penguins)
    assert (data.n, data.missing_counts) == (333, {"sex": 11, "body_mass_g": 2})


def test_case_levels_are_normalised_and_validated():
    posterior = bc.fit(bc.Regression("y ~ C(k) + g", TABLE))
    predictions = [posterior.predict({"k": [value], "g": ["p"]}) for value in (4, 4.0, "4")]
    assert predictions[0].equals(predictions[1])
    assert predictions[0].equals(predictions[2])
    with pytest.raises(bc.InputError, match="Case 1 has 'z' for 'g', a category never seen"):
        posterior.predict({"k": [4], "g": ["z"]})


@pytest.mark.parametrize("dtype", ["category", object, "string"])
def test_text_of_any_dtype_is_categorical(dtype):
    table = TABLE.assign(g=TABLE["g"].astype(dtype), flag=TABLE["a"] > 2, k=TABLE["k"].astype("Int64"))
    assert bc.Regression("y ~ g + flag + k", table).design.names == [
        "Intercept",
        "g[q]",
        "g[r]",
        "flag[True]",
        "k",
    ]


def test_builder_edits_predictors_forms_and_interactions():
    formula = formula_builder.with_predictors(parse_formula("y ~ a", list(TABLE)), ["a", "b", "k"])
    formula = formula_builder.with_predictor_form(
        formula_builder.with_interactions(formula, ["a × k"]), "k", "C", "6"
    )
    formula = formula_builder.with_predictor_form(
        formula_builder.with_predictor_form(formula, "a", "log"), "b", "square"
    )
    assert str(formula) == 'y ~ log(a) + b + C(k, ref="6") + b^2 + log(a):C(k, ref="6")'
    assert (
        str(formula_builder.with_predictor_form(formula_builder.with_predictors(formula, ["b"]), "b", ""))
        == "y ~ b"
    )


def test_builder_centring_preserves_powers_and_custom_terms():
    formula = parse_formula("log(y + 2) ~ a * g + a^2 + I(a/b) + offset(c)", list(TABLE))
    centred = formula_builder.with_predictor_form(formula, "a", "centre")
    assert str(centred) == "log(y + 2) ~ centre(a) + g + centre(a)^2 + I(a/b) + centre(a):g + offset(c)"
    assert [formula_builder.get_predictor_form(centred, name) for name in "abc"] == [
        "centre",
        "typed",
        "typed",
    ]
    before, after = (bc.fit(bc.Regression(str(variant), TABLE)) for variant in (formula, centred))
    assert_allclose(after.predict(TABLE[:5]), before.predict(TABLE[:5]))
    assert str(formula_builder.with_predictors(formula, ["a", "g"])) == "log(y + 2) ~ a + g + a^2 + a:g"


def test_terms_can_be_referenced_by_original_spelling():
    data = bc.Regression("y ~ factor(k) + I(a*b) + poly(c, degree=2) + a", TABLE)
    prior_inclusion = bc.compare(data, always=["factor(k)", "I(a*b)", "poly(c,2)"]).prior_inclusion
    assert prior_inclusion.tolist() == [1, 1, 1, 0.5]


def test_random_expressions_match_python_and_round_trip():
    rng = np.random.default_rng(5)

    def generate_expression(depth):
        if depth == 0:
            return str(rng.choice(["a", "b", "c", "2", "0.5"]))
        left, right = generate_expression(depth - 1), generate_expression(rng.integers(depth))
        templates = [
            "{} + {}",
            "({} - {})",
            "{} * {}",
            "{} / ({})",
            "-{} - {}",
            "abs({})^-2 - {}",
            "-({})^2 / {}",
        ]
        return rng.choice(templates).format(left, right)

    for _ in range(200):
        expression = f"a + {generate_expression(3)}"
        with np.errstate(all="ignore"):
            expected = eval(
                expression.replace("^", "**").replace("2", "two").replace("0.5", "half"), EVAL_NAMESPACE
            )
        formula = parse_formula(f"y ~ I({expression})", list(TABLE))
        assert parse_formula(str(formula), list(TABLE)) == formula
        if np.isfinite(expected).all():
            assert_allclose(bc.Regression(str(formula), TABLE).design.encode(TABLE)[:, 1], expected)
