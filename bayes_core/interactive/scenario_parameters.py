"""Exposes each number of a scenario that can be varied as a `TunableParameter`."""

from dataclasses import replace

from bayes_core.errors import InputError
from bayes_core.formatting import choose_round_step
from bayes_core.priors.g_mixtures import ZellnerSiow, build_scale_parameter
from bayes_core.priors.g_prior import GPrior, build_g_parameter
from bayes_core.priors.pseudo_observations import build_a_parameter, build_sample_size_parameter
from bayes_core.scenario.edits import experts, prior_edits
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.expert_judgements import Guess
from bayes_core.tunable_parameter import TunableParameter


def compute_response_range(scenario: Scenario) -> tuple[float, float]:
    """Return a display range in the response's units, from the guesses alone if responses are hidden."""
    data = scenario.data
    lower_bound = data.response.lower_bound
    if scenario.is_blind:
        values = [
            guess.value
            for guess in scenario.guesses
            if guess.value and 1e-100 < abs(guess.value) < 1e100 and not guess.baseline
        ]
        high = 5 * choose_round_step(max(map(abs, values)) * 0.7) if values else 100
        low = -high if any(value < 0 for value in values) else 0.0
    else:
        minimum, _, maximum = data.ranges[data.response.column]
        padding = (maximum - minimum or abs(maximum) or 1) / 2
        low = minimum - padding if minimum < 0 else max(minimum - padding, 0)
        high = maximum + padding
    high = high if high > lower_bound else lower_bound + 100
    if data.response.function == "log":
        # The logarithm is undefined at the bound itself.
        return max(low, lower_bound + (high - lower_bound) / 100), high
    return max(low, lower_bound), high


def _compute_max_difference(scenario: Scenario, guess: Guess) -> float:
    """Return the slider limit for a difference, which is smaller for a small step in a numeric predictor."""
    low, high = compute_response_range(scenario)
    ranges = scenario.data.ranges
    fractions = []
    for name, start in (guess.baseline or {}).items():
        end = guess.case.get(name)
        if (
            isinstance(start, float)
            and isinstance(end, float)
            and name in ranges
            and ranges[name][0] < ranges[name][2]
        ):
            fractions.append(2 * abs(end - start) / (ranges[name][2] - ranges[name][0]))
        else:
            fractions.append(1)
    return (high - low) / 2 * min(max(fractions, default=0) or 1, 1)


def get_guess_parameter(scenario: Scenario, index: int) -> TunableParameter[Scenario]:
    """Return the parameter for the value of the guess at `index`, which is None if the guess is stale."""
    guess, response = scenario.guesses[index], scenario.data.response
    is_ratio = guess.baseline is not None and response.function == "log"
    if guess.baseline is None:
        low, high = compute_response_range(scenario)
    elif is_ratio:
        low, high = 0.1, 10.0
    else:
        high = _compute_max_difference(scenario, guess)
        low = -high
    value = None if guess.is_stale(response) else guess.value
    return TunableParameter(
        f"guess {index}",
        value,
        low,
        high,
        lambda base, new_value: prior_edits.with_value(base, index, new_value),
        is_ratio,
    )


def get_d_parameter(scenario: Scenario, index: int) -> TunableParameter[Scenario]:
    """Return the parameter for the d of the guess at `index`."""
    value = scenario.guesses[index].d
    min_d = 0.1 / scenario.data.n
    return TunableParameter(
        f"d {index}",
        value,
        min_d,
        1000,
        lambda base, new_value: prior_edits.with_d(base, index, new_value),
        is_log_scale=True,
    )


def get_effective_sample_size_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the total effective sample size of the guesses, in rows."""
    effective_sample_size = float(f"{prior_edits.compute_effective_sample_size(scenario):.4g}") or None
    return replace(
        build_sample_size_parameter(
            scenario.data, effective_sample_size, prior_edits.with_effective_sample_size
        ),
        name="worth",
    )


def get_a_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for a, the shape of the gamma prior on 1/σ².

    Setting it while a = b = 0 also sets b, so that b/a suits the response's scale.
    """

    def set_value(base: Scenario, new_value: float | None) -> Scenario:
        if scenario.a or scenario.b or not new_value or new_value < 0:
            return base.replace(a=new_value)
        return base.replace(a=new_value, b=float(f"{new_value * _estimate_default_variance(scenario):.3g}"))

    return build_a_parameter(scenario.data, scenario.a, set_value)


def get_b_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for b, the rate of the gamma prior on 1/σ².

    Its range follows the response's scale. Setting it while a = b = 0 also sets a = ½, the weight of one row.
    """

    def set_value(base: Scenario, new_value: float | None) -> Scenario:
        is_first_value = not (scenario.a or scenario.b) and new_value is not None and new_value > 0
        return base.replace(a=0.5 if is_first_value else base.a, b=new_value)

    variance = _estimate_default_variance(scenario)
    return TunableParameter(
        "b", scenario.b, variance / 1e3, variance * 10 * scenario.data.n, set_value, is_log_scale=True
    )


def _estimate_default_variance(scenario: Scenario) -> float:
    response = scenario.data.response
    low, high = compute_response_range(scenario)
    width = response.apply_scalar(high) - response.apply_scalar(low)
    return min(max((width / 8) ** 2, 1e-150), 1e150)


def get_robust_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the weight of the prior's robust component."""

    def set_value(base: Scenario, weight: float | None) -> Scenario:
        if weight is not None and not 0 <= weight <= 1:
            raise InputError("The robust part's weight must lie from 0 to 1, such as 0.2.")
        return base.replace(robust=weight or 0.0)

    return TunableParameter("robust", scenario.robust, 0, 1, set_value)


def get_expert_weight_parameter(scenario: Scenario, index: int) -> TunableParameter[Scenario]:
    """Return the parameter for the relative pooling weight of the expert at `index`."""

    def set_value(base: Scenario, weight: float | None) -> Scenario:
        other_weights = (
            expert.weight
            for j, expert in enumerate(scenario.experts)
            if j != index and expert.name in scenario.pool_members
        )
        if weight is None or weight < 0 or not (weight or any(other_weights)):
            raise InputError("A weight must be zero or more, and somebody in the pool needs one above zero.")
        return experts.with_expert_details(base, index, weight=weight)

    return TunableParameter(f"expert weight {index}", scenario.experts[index].weight, 0, 3, set_value)


def get_target_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the study's target assurance, as a percentage."""

    def set_value(base: Scenario, percent: float | None) -> Scenario:
        if percent is None or not 0 < percent < 100:
            raise InputError("The target must be a percentage between 0 and 100, such as 80.")
        return base.replace(planning=base.planning.replace(target=round(percent / 100, 10)))

    return TunableParameter("target", round(100 * scenario.planning.target, 8), 30, 99, set_value)


def get_variance_df_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for 2a, the prior degrees of freedom of σ². Setting it preserves σ₀."""

    def set_value(base: Scenario, df: float | None) -> Scenario:
        sigma = prior_edits.get_residual_sd(base)
        if sigma is None or df is None:
            raise InputError("The noise's worth needs a number of rows, and a and b must be set first.")
        return prior_edits.with_residual_sd(base, sigma, df)

    current_df = 2 * scenario.a if scenario.a and prior_edits.get_residual_sd(scenario) else 1.0
    return TunableParameter("noise worth", current_df, 0.1, 1000, set_value, is_log_scale=True)


def get_sigma_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the prior residual SD, σ₀ = √(b/a). Setting it preserves a."""

    def set_value(base: Scenario, new_value: float | None) -> Scenario:
        if not base.a or new_value is None or not 0 < new_value < 1e100:
            raise InputError("σ₀ must be a positive number, and a and b must be set first.")
        return prior_edits.with_residual_sd(base, new_value, 2 * base.a)

    value = prior_edits.get_residual_sd(scenario) or _estimate_default_variance(scenario) ** 0.5
    return TunableParameter(
        "sigma", float(f"{value:.4g}"), value / 5, value * 5, set_value, is_log_scale=True
    )


def get_g_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for g, in the priors that have one."""
    value = GPrior(scenario.models.g).resolve_g(scenario.data)
    return build_g_parameter(value, lambda base, new_value: base.with_models(g=GPrior(new_value).g))


def get_scale_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the scale of the mixtures of g-priors."""

    def set_value(base: Scenario, new_value: float | None) -> Scenario:
        return base.with_models(scale=ZellnerSiow(new_value or 0).scale)

    return build_scale_parameter(scenario.models.scale, set_value)


def get_inclusion_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for each term's inclusion probability under the Bernoulli model prior."""

    def set_value(base: Scenario, probability: float | None) -> Scenario:
        if probability is None or not 0 < probability < 1:
            raise InputError("The chance that a term is in must lie between 0 and 1.")
        return base.with_models(inclusion=probability)

    return TunableParameter("inclusion", scenario.models.inclusion, 0.01, 0.99, set_value)


def get_level_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the credible level, as a percentage."""

    def set_value(base: Scenario, percent: float | None) -> Scenario:
        if percent is None or not 1 <= percent <= 99.99:
            raise InputError("The credible level must be a percentage from 1 to 99.99, such as 95.")
        return base.replace(level=round(percent / 100, 10))

    return TunableParameter("level", round(100 * scenario.level, 8), 50, 99.75, set_value)


def get_threshold_parameter(scenario: Scenario) -> TunableParameter[Scenario]:
    """Return the parameter for the response value whose exceedance probability is predicted."""
    low, high = compute_response_range(scenario)
    return TunableParameter(
        "threshold", scenario.threshold, low, high, lambda base, new_value: base.replace(threshold=new_value)
    )
