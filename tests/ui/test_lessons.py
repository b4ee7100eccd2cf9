"""Tests of lesson captions at every frame, custom lessons, and exported slides."""

import json
import os
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from bs4 import BeautifulSoup
from scipy import stats

import bayes_core as bc
from bayes_core.formatting import (
    format_interval,
    format_model_name,
    format_number,
    format_percent,
    format_probability,
)
from bayes_core.scenario.edits import prior_archive
from bayes_core.scenario.storage.serialization import serialize_scenario
from bayes_core.teaching.sequential_rows import fork_scenario_from_frame, get_row_count_parameter
from bayes_ui.export.lesson_html import build_slides_html
from bayes_ui.lessons import lesson_catalogue, step_controls
from bayes_ui.lessons.builtin_lessons import BUILTIN_LESSONS
from bayes_ui.lessons.step_context import get_main_question
from bayes_ui.lessons.step_frames import compute_step_frames, count_disclosed_rows
from bayes_ui.lessons.step_views import VIEWS
from bayes_ui.session import course_directory
from bayes_ui.session.session_state import Session
from tests.ui.test_frames import decode_frame

BIRTHS = bc.example("births")
INJECTION_TEXT = '</script><img src=x onerror="alert(1)"> **a** {{ 7 * 7 }}'


@cache
def get_lesson_frames(name):
    scenario = BUILTIN_LESSONS[name].build_scenario()
    return [compute_step_frames(scenario, step) for step in scenario.lessons[0].steps]


def iterate_frames(step_frames):
    """Yield each frame's scenario, after a round trip through a link, and its takeaway text."""
    for scenario, (_, takeaway, _) in zip(step_frames.scenarios, step_frames.captions, strict=True):
        yield bc.from_link(bc.to_link(scenario.replace(lessons=()))), takeaway


def decode_marks(step_frames, chart, layer):
    part = json.loads(step_frames.payload)["parts"][chart]
    return [
        decode_frame(part, frame, len(step_frames.captions))[1][layer]
        for frame in range(len(step_frames.captions))
    ]


def evaluate_question(scenario, distribution=None):
    return (distribution or scenario.fit()).answers([get_main_question(scenario)], scenario.level).iloc[0]


def is_nondecreasing(values):
    return bool((np.diff(values) >= -1e-12).all())


def verify_reported_results(step_frames):
    """Assert that each frame's takeaway matches an independent fit, and return the fits' results."""
    results = []
    for scenario, takeaway in iterate_frames(step_frames):
        results.append(result := evaluate_question(scenario))
        assert f"interval {format_interval(result['lower'], result['upper'])}), and the chance" in takeaway
        assert f" is {format_probability(result['probability'])}." in takeaway
        if shrinkage_match := re.search(r"(\d+)% of the way", takeaway):
            prior_estimate = evaluate_question(scenario, bc.prior_alone(scenario.data, scenario.prior))[
                "estimate"
            ]
            noninformative_estimate = evaluate_question(scenario, bc.data_alone(scenario.data))["estimate"]
            assert int(shrinkage_match[1]) == pytest.approx(
                100
                * (result["estimate"] - noninformative_estimate)
                / (prior_estimate - noninformative_estimate),
                abs=0.501,
            )
    return pd.DataFrame(results)


@pytest.mark.slow
def test_sequential_rows_are_plotted_and_narrow_posterior_interval():
    (step_frames,) = get_lesson_frames("arrive")
    results = verify_reported_results(step_frames)
    row_counts = [scenario.data.n for scenario in step_frames.scenarios]
    assert [int(label.split()[0]) for label, _, _ in step_frames.captions] == row_counts
    points = decode_marks(step_frames, step_frames.figures[0].name, "point")
    assert [sum("rows" in mark["style"] for mark in frame) for frame in points] == row_counts
    assert (row_counts[:50], row_counts[-1], step_frames.captions[-1][0]) == (
        list(range(1, 51)),
        364,
        "364 rows seen",
    )
    widths = (results["upper"] - results["lower"]).to_numpy()
    assert is_nondecreasing(-widths[::30])


def test_prior_sample_size_moves_posterior_from_least_squares_to_guesses():
    (step_frames,) = get_lesson_frames("worth")
    slopes = verify_reported_results(step_frames)["estimate"]
    assert is_nondecreasing(slopes)
    assert slopes.iloc[[0, -1]].tolist() == pytest.approx([-5.3445, (19 - 23) / 2.5], abs=0.01)


@pytest.mark.parametrize(("step", "direction"), [(0, 1), (1, -1), (2, 0)])
def test_variance_prior_captions_match_analytic_posterior(step, direction):
    step_frames, ratios, interval_widths = get_lesson_frames("noise")[step], [], []
    ols = smf.ols("mpg ~ disp + hp + wt", bc.example("mtcars").table).fit()
    for (scenario, takeaway), curves in zip(
        iterate_frames(step_frames), decode_marks(step_frames, "The noise", "line"), strict=True
    ):
        shape, rate = scenario.a + ols.df_resid / 2, scenario.b + ols.ssr / 2
        sigma = np.sqrt(stats.invgamma(shape, scale=rate).ppf([0.025, 0.5, 0.975]))
        half_width = stats.t(2 * shape).ppf(0.975) * np.sqrt(rate / shape)
        ratios.append(half_width / (stats.t(ols.df_resid).ppf(0.975) * ols.scale**0.5))
        interval_widths.append(sigma[2] - sigma[0])
        assert f"and {format_number(sigma[1])} in the posterior" in takeaway
        assert f"is {ratios[-1]:.2f} times as wide" in takeaway
        # The density curve is not clipped, and its mode is near the reported median.
        ticks = {float(row[3]): row[0] for row in step_frames.figures[0].rows["label"] if row[4] == "below"}
        peak = max((mark for mark in curves if mark["style"] == "posterior"), key=lambda mark: mark["y"])
        assert peak["x"] * max(ticks) / ticks[max(ticks)] == pytest.approx(sigma[1], rel=0.05)
        assert peak["y"] < 1
    if direction:
        assert is_nondecreasing(direction * np.array([1, *ratios]))
    else:
        assert (is_nondecreasing(-np.array(interval_widths)), ratios) == (
            True,
            pytest.approx([1] * len(ratios), abs=0.03),
        )


def test_noninformative_interval_matches_ols_and_hpd_interval_is_shorter():
    (step_frames,) = get_lesson_frames("flat")
    ols = smf.ols("uptake ~ aerobic * age", bc.example("oxygen").table).fit()
    for scenario, takeaway in iterate_frames(step_frames):
        assert format_interval(*10 * ols.conf_int(1 - scenario.level).loc["age"]) in takeaway
        variance_summary = scenario.fit().variance(scenario.level)
        exact = stats.invgamma(4, scale=ols.ssr / 2)
        assert f"tails give {format_interval(*exact.interval(scenario.level))}" in takeaway
        assert (
            f"shortest is {format_interval(variance_summary['hpd_lower'], variance_summary['hpd_upper'])}"
            in takeaway
        )
        assert variance_summary["hpd_upper"] - variance_summary["hpd_lower"] < np.ptp(
            exact.interval(scenario.level)
        )


def test_monte_carlo_captions_match_sample_quantiles_and_converge():
    step_frames = get_lesson_frames("shortcuts")[0]
    posterior = bc.example("automobiles").fit()
    draws, exact = 1000 * posterior.sample(30_000, 1)["weight"], 1000 * posterior.coefficients().loc["weight"]
    for label, takeaway, _ in step_frames.captions:
        low, high = draws[: int(label.split()[0].replace(",", ""))].quantile([0.025, 0.975])
        assert (
            f"is {format_number(low, 4)} to {format_number(high, 4)}. With no draws at all it is " in takeaway
        )
        assert takeaway.endswith(f"{format_number(exact['lower'], 4)} to {format_number(exact['upper'], 4)}.")
    assert [low, high] == pytest.approx([exact["lower"], exact["upper"]], abs=0.02)


def test_model_sampler_bars_sum_to_one_and_match_reported_error():
    (step_frames,) = get_lesson_frames("models")
    exact = np.array([probability for _, probability in step_frames.scenarios[0].compare().rank_models(16)])
    for (_, takeaway, _), bars in zip(
        step_frames.captions, decode_marks(step_frames, "The walk", "box"), strict=True
    ):
        lengths = np.array([bar["x2"] for bar in bars])
        reported_error = float(re.search(r"within ([\d.]+) points", takeaway)[1])
        assert lengths.sum() == pytest.approx(1, abs=0.003)
        assert reported_error == pytest.approx(100 * np.abs(lengths - exact).max(), abs=0.07)
    assert reported_error < 1


def test_diffuse_prior_selects_null_model_and_intervals_match_fit():
    (step_frames,) = get_lesson_frames("vague")
    for (scenario, takeaway), texts in zip(
        iterate_frames(step_frames), decode_marks(step_frames, "Coefficients", "text"), strict=True
    ):
        ((best_model, probability),) = scenario.compare().rank_models(1)
        assert takeaway.endswith(f"is {format_model_name(best_model)}, at {format_percent(probability)}.")
        for _, row in scenario.fit().coefficients()[1:].iterrows():
            assert any(format_interval(row["lower"], row["upper"]) in mark["text"] for mark in texts)
    assert best_model == ()


@pytest.mark.slow
def test_robust_component_overrides_conflicting_strong_prior():
    plain_estimates, robust_estimates, estimates_by_robust_weight = (
        verify_reported_results(step_frames)["estimate"] for step_frames in get_lesson_frames("robust")
    )
    assert (is_nondecreasing(plain_estimates), plain_estimates.iloc[-1]) == (
        True,
        pytest.approx(-1.6, abs=0.1),
    )
    assert robust_estimates.iloc[-1] == pytest.approx(-5.34, abs=0.15)
    assert (
        is_nondecreasing(-estimates_by_robust_weight),
        estimates_by_robust_weight.iloc[0] > -3.1,
        estimates_by_robust_weight.iloc[20] < -5,
    ) == (True, True, True)
    for scenario, takeaway in iterate_frames(get_lesson_frames("robust")[1]):
        assert f"robust part from 20.0% to {format_percent(scenario.fit().weights.iloc[-1])}" in takeaway


@pytest.mark.slow
def test_reported_sample_size_is_minimum_that_reaches_target_assurance():
    guess_frames, effect_size_frames, prior_width_frames = get_lesson_frames("plan")
    assert is_nondecreasing(verify_reported_results(guess_frames)["estimate"])
    for step_frames, direction in ((effect_size_frames, 1), (prior_width_frames, -1)):
        ceilings = []
        for scenario, takeaway in iterate_frames(step_frames):
            prior = bc.prior_alone(scenario.data, scenario.prior)
            ceilings.append(evaluate_question(scenario, prior)["probability"])
            assert f"cannot pass {format_probability(ceilings[-1])}" in takeaway
            if size_match := re.match(
                r"([\d,]+) rows \(([\d,]+) control and ([\d,]+) therapy\) give", takeaway
            ):
                n, *arm_sizes = (int(count.replace(",", "")) for count in size_match.groups())
                min_size = bc.sample_size(scenario.data, scenario.prior, scenario.question).smallest
                assurance_below, assurance_at_n = bc.assurance(
                    scenario.data, scenario.prior, scenario.question, n=[min_size - 1, n]
                )
                # The arm ratio 26:17 fits no block of at most 20 rows, so each arm is rounded up.
                assert arm_sizes == pytest.approx(
                    [min_size * 26 / 43 + 0.5, min_size * 17 / 43 + 0.5], abs=0.5 + min_size / 200
                )
                assert sum(arm_sizes) == n
                assert assurance_below - 0.001 < 0.8 <= assurance_at_n + 0.001
            else:
                assert ceilings[-1] < 0.801
        assert is_nondecreasing(direction * np.array(ceilings))


def build_custom_scenario(row_count=45):
    rng = np.random.default_rng(row_count)
    table = pd.DataFrame(
        {"rain": rng.uniform(3, 9, row_count), "soil": rng.choice(["a", "b", "<c>"], row_count)}
    )
    table["yield"] = np.exp(0.2 * table["rain"] + rng.normal(0, 0.2, row_count))
    return bc.Scenario(
        source=bc.Source.of(table), formula="log(yield) ~ scale(rain) + soil", informative=False
    )


@pytest.mark.parametrize(
    "name", [name for name, lesson in BUILTIN_LESSONS.items() if lesson.accepts_user_data]
)
def test_builtin_lesson_runs_on_user_data(name):
    scenario = BUILTIN_LESSONS[name].build_scenario(build_custom_scenario())
    assert (scenario.source, scenario.formula) == (
        build_custom_scenario().source,
        build_custom_scenario().formula,
    )
    for step in scenario.lessons[0].steps:
        step_frames = compute_step_frames(scenario, step)
        assert len({takeaway for _, takeaway, _ in step_frames.captions}) > 3
        for frame in (0, -1) if step.view in ("question", "weights", "shortest") else ():
            result = evaluate_question(step_frames.scenarios[frame])
            assert format_interval(result["lower"], result["upper"]) in step_frames.captions[frame][1]


def test_row_count_parameter_is_capped_at_plotted_rows():
    scenario = build_custom_scenario(20_000)
    parameter = get_row_count_parameter(scenario)
    assert (parameter.low, parameter.high, parameter.setter(scenario, 17).data.n) == (3, 400, 17)


@pytest.mark.parametrize("view", [name for name, view in VIEWS.items() if not name.startswith("script")])
@pytest.mark.slow
def test_each_view_supports_pools_and_ignores_hidden_responses(view):
    other_expert = bc.Expert(name="B", **BIRTHS.with_guess(0, value=2500).judgement_fields)
    pool = BIRTHS.replace(experts=[bc.Expert(name="A"), other_expert], speaker=0)
    pool, step = pool.with_question(bc.Question(coefficient="weeks")), bc.Step(view=view, control="guess 1")
    step = step if VIEWS[view].control else step.replace(low=3500, high=3800)
    step_frames = compute_step_frames(pool, step)
    assert len(step_frames.captions) > 6
    assert len({label for label, _, _ in step_frames.captions}) == len(step_frames.captions)

    def snapshot_blinded(exponent):
        table = pool.table.assign(weight=pool.table["weight"] ** exponent)
        try:
            step_frames = compute_step_frames(
                pool.replace(source=bc.Source.of(table), hide_responses=True), step
            )
        except bc.InputError as error:
            return str(error)
        return step_frames.payload, step_frames.captions, repr(step_frames.figures)

    assert snapshot_blinded(1) == snapshot_blinded(-2)


def test_every_control_spans_range_of_its_step():
    scenario = BIRTHS.with_models(prior="g", model_prior="bernoulli").with_question(get_main_question(BIRTHS))
    for name, control in step_controls.get_available_controls(scenario).items():
        parameter = control.get_parameter(scenario)
        _, low, start, high, _ = (float(f"{grid_value:.2g}") for grid_value in parameter.make_grid(5))
        view = "assurance" if name == "target" else "models"
        step = bc.Step(view=view, control=name, low=low, start=start, high=high)
        step_frames = compute_step_frames(scenario, step)
        expected = [
            parameter.setter(scenario, round(value) if control.is_integer else value)
            for value in (low, start, high)
        ]
        assert [step_frames.scenarios[frame] for frame in (0, step_frames.start_index, -1)] == expected, name


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"view": "film"}, "no view 'film'"),
        ({"control": "guess 7"}, "control 'guess 7'"),
        ({"control": "worth", "low": 0}, "above zero"),
        ({"low": 90, "high": 80}, "must rise"),
        ({"given": {"robust": 2}}, "from 0 to 1"),
        ({"control": "target"}, "moves nothing"),
        ({"view": "weights"}, "several experts"),
        ({"view": "assurance"}, "needs a question"),
    ],
)
def test_invalid_step_raises_error_with_step_number(step, message):
    with pytest.raises(bc.InputError, match=f"Step 2: .*{message}"):
        build_slides_html(BIRTHS, bc.Lesson(steps=[bc.Step(), bc.Step(**step)]))


def test_lessons_are_serialized_and_archived_but_omitted_from_redacted_file(tmp_path):
    lesson = bc.Lesson(title=INJECTION_TEXT, steps=[bc.Step(text="It is 3,000 g", given={"robust": 0.1})])
    scenario = BIRTHS.replace(lessons=[lesson])
    assert bc.load_scenario(serialize_scenario(scenario)) == bc.from_link(bc.to_link(scenario)) == scenario
    other_scenario = prior_archive.with_example(scenario, "oxygen")
    assert (other_scenario.lessons, prior_archive.with_example(other_scenario, "births").lessons) == (
        (),
        (lesson,),
    )
    assert prior_archive.switch_scenario(scenario, BIRTHS).set_aside[0].lessons == (lesson,)
    assert b"3,000 g" not in serialize_scenario(scenario, include_responses=False)
    (session := Session(scenario.with_guess(0, value=1))).reset()
    assert session.scenario == scenario


@pytest.mark.parametrize("name", BUILTIN_LESSONS)
@pytest.mark.slow
def test_builtin_lesson_slides_are_small_and_contain_every_step(name):
    scenario = BUILTIN_LESSONS[name].build_scenario()
    file = build_slides_html(scenario, scenario.lessons[0])
    content = json.loads(BeautifulSoup(file, "html.parser").find(id="lesson").string)
    assert (len(file) < 3_000_000, b"Redistribution and use in source" in file) == (True, True)
    for step, step_frames in zip(content["steps"], get_lesson_frames(name), strict=True):
        assert content["reels"][step["reel"]]["frames"] == json.loads(step_frames.payload)


def test_slides_escape_text_and_embed_only_disclosed_rows():
    def count_exported_rows(view):
        step = bc.Step(text=INJECTION_TEXT, prediction=INJECTION_TEXT, view=view)
        page = BeautifulSoup(
            build_slides_html(BIRTHS, bc.Lesson(title=INJECTION_TEXT, steps=[step])), "html.parser"
        )
        content = json.loads(page.find(id="lesson").string)
        assert (page.h1.text, content["steps"][0]["text"], page.find("img")) == (
            INJECTION_TEXT,
            INJECTION_TEXT,
            None,
        )
        dots = [chart["spec"]["datasets"].get("dots", []) for chart in content["reels"][0]["charts"]]
        return count_disclosed_rows(BIRTHS, step), sum(map(len, dots))

    assert [count_exported_rows("fit"), count_exported_rows("noise")] == [(24, 24), (0, 0)]


def test_course_lists_only_its_directory_and_reloads_modified_files(tmp_path, monkeypatch):
    (directory := tmp_path / "course").mkdir()
    monkeypatch.setenv(course_directory.COURSE_DIRECTORY_ENV, str(directory))
    lessons = [bc.Lesson(title="One"), bc.Lesson(title="Two")]
    for path in ("course/week.json", "outside.json", "course/.draft.json"):
        bc.save_scenario(BIRTHS.replace(lessons=lessons), tmp_path / path)
    (directory / "week.csv").write_text("x;y\n1;2,5\n2;3,5\n4;4,25\n")
    (directory / "torn.json").write_text("{")
    assert list(course_directory.list_files()) == ["torn", "week", "week.csv"]
    assert list(
        lesson_catalogue.build_lesson_titles(lesson_catalogue.collect_custom_lessons(BIRTHS)).items()
    )[:2] == [
        ("week", "Course: One"),
        ("week-2", "Course: Two"),
    ]
    assert course_directory.load_by_name("week.csv").table["y"].tolist() == [2.5, 3.5, 4.25]
    for name, message in (("../outside", "nothing called"), ("torn", "'torn.json' cannot be opened")):
        with pytest.raises(bc.InputError, match=message):
            course_directory.load_by_name(name)
    bc.save_scenario(BIRTHS.replace(lessons=lessons[1:]), directory / "week.json")
    os.utime(directory / "week.json", (1, 1))
    assert lesson_catalogue.collect_custom_lessons(BIRTHS)["week"].lesson.title == "Two"


def test_shortcuts_lesson_steps_use_example_named_in_text():
    steps = BUILTIN_LESSONS["shortcuts"].build_scenario().lessons[0].steps
    example_by_title = {"Oxygen": "oxygen", "Automobiles": "automobiles", "mtcars": "mtcars"}
    examples = [
        (expected, step_frames.get_scenario(0).source.example)
        for step, step_frames in zip(steps, get_lesson_frames("shortcuts"), strict=True)
        if (expected := example_by_title.get(re.match(r"\w+", step.text)[0]))
    ]
    assert len(examples) == 5
    assert all(expected == actual for expected, actual in examples)


def test_frame_scenario_keeps_displayed_question():
    (step_frames,) = get_lesson_frames("flat")
    frame_scenario = step_frames.get_scenario(3)
    result = frame_scenario.fit().answers([frame_scenario.question], frame_scenario.level).iloc[0]
    assert format_interval(result["lower"], result["upper"]) in step_frames.captions[3][1]


@pytest.mark.parametrize("step", range(3))
def test_posterior_intervals_stay_within_axes_in_variance_lesson(step):
    for frame in decode_marks(get_lesson_frames("noise")[step], "Coefficients", "rule"):
        endpoints = [mark[field] for mark in frame if "posterior" in mark["style"] for field in ("x", "x2")]
        assert len(endpoints) == 6
        assert 0 < min(endpoints) < max(endpoints) < 1


def test_step_controls_are_reindexed_when_guess_is_removed():
    steps = [bc.Step(control="guess 1", given={"d 2": 5}), bc.Step(control="d 0")]
    scenario = BIRTHS.replace(lessons=[bc.Lesson(steps=steps)])
    scenario = bc.from_link(bc.to_link(scenario.replace(guesses=scenario.guesses[1:])))
    first_step, second_step = scenario.lessons[0].steps
    guesses = compute_step_frames(scenario, first_step).get_scenario(0).guesses
    assert (guesses[0].value != 3650, guesses[1].value, guesses[1].d) == (True, 3200, 5)
    with pytest.raises(bc.InputError, match="has been removed"):
        compute_step_frames(scenario.with_new_guesses(BIRTHS.guesses[:1]), second_step)


@pytest.mark.parametrize(("control", "row_count"), [("worth", 45), ("rows", 45), ("rows", 450)])
def test_opening_frame_of_custom_lesson_preserves_lesson_scenario(control, row_count):
    study = build_custom_scenario(row_count).replace(
        guesses=[bc.Guess(case={"rain": 5, "soil": "a"}, value=3)], left_out=[2]
    )
    session = Session(study.replace(informative=True, lessons=[bc.Lesson(steps=[bc.Step(control=control)])]))
    study = session.scenario
    frame = compute_step_frames(study, study.lessons[0].steps[0]).get_scenario(10)
    session.commit(prior_archive.switch_scenario(study, fork_scenario_from_frame(study, frame)))
    assert session.scenario.source == study.source
    assert session.scenario.fit().beta.location == pytest.approx(frame.fit().beta.location)
    saved = bc.load_scenario(serialize_scenario(session.scenario))
    assert lesson_catalogue.collect_custom_lessons(saved)["my-1"].scenario == study
