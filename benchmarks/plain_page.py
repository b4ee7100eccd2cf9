"""The baseline draws two of Explore's charts as an ordinary Streamlit page with default settings."""

import altair as alt
import pandas as pd
import streamlit as st

import bayes_core as bc

scenario = bc.example("mtcars")
data = scenario.regression
cases = scenario.prior.cases
left, middle, right = st.columns([9, 10, 7])
cases["mpg"] = [left.slider(f"Guess {i + 1}", 0.0, 46.0, guess, 0.2) for i, guess in enumerate(cases["mpg"])]
d = [10 ** left.slider(f"log d {i + 1}", -3.0, 3.0, 0.6) for i in range(4)]
a, b = left.slider("a", 0.1, 20.0, 0.5), left.slider("b", 0.1, 100.0, 18.5)
prior = bc.PseudoObservations(cases, d, a, b)

distributions = {
    "Prior": bc.prior_alone(data, prior),
    "Data alone": bc.fit(data),
    "Posterior": bc.fit(data, prior),
}
table = pd.concat(
    {name: distribution.coefficients() for name, distribution in distributions.items()},
    names=["belief", "name"],
)
base = alt.Chart(table.reset_index(), height=70, width=220).encode(
    y="belief", color=alt.Color("belief", legend=None)
)
intervals = base.mark_rule().encode(x="lower", x2="upper") + base.mark_point().encode(x="estimate")
middle.altair_chart(intervals.facet(row="name").resolve_scale(x="independent"))
top_models = bc.compare(data, prior).top(8)
right.altair_chart(
    alt.Chart(top_models.assign(terms=top_models["terms"].map(" + ".join)))
    .mark_bar()
    .encode(x="probability", y="terms")
)
