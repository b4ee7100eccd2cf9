"""Findings on which judgements a scenario's prior omits, and which other prior replaces them."""

from dataclasses import replace

from bayes_core.findings import Finding
from bayes_core.scenario.derived_prior import ScenarioWithPrior


def collect_prior_findings(scenario: ScenarioWithPrior) -> list[Finding]:
    """Return findings on omitted judgements, and on their replacement by the weak prior or the g-prior."""
    if not scenario.informative:
        if scenario.uses_weak_prior:
            return [Finding.from_values("weak", is_replaced=scenario.models.prior == "own")]
        return []
    prior, contributors = scenario.prior, scenario.contributing_scenarios
    findings = [
        _attribute_finding(scenario, name, finding)
        for name, contributor in contributors.items()
        for finding in _collect_judgement_findings(contributor)
    ]
    is_pool = len(contributors) > 1
    if (scenario.robust or is_pool) and (
        improper := [name for name in contributors if name not in scenario.pool_members]
    ):
        findings.append(Finding.from_values("not pooled", improper) if is_pool else Finding("not robust"))
    if prior and scenario.models.prior == "own" and not prior.can_compare_models(scenario.data):
        rank = prior.to_mixture(scenario.data).components[0].rank
        if prior.is_informative:
            coefficient_count = len(scenario.data.design.names)
            findings.append(
                Finding.from_values("g-prior instead", fixed=rank, coefficients=coefficient_count)
            )
    return findings


def collect_result_findings(scenario: ScenarioWithPrior) -> list[Finding]:
    """Return the prior's findings, plus those on disabled judgements, which the app shows as switches."""
    findings = collect_prior_findings(scenario)
    if not scenario.informative:
        has_judgements = any(judgements.has_judgements for judgements in scenario.all_judgements)
        return [Finding("all switched off"), *findings] if has_judgements else findings
    for name, contributor in scenario.contributing_scenarios.items():
        if indices := [
            i for i, guess in enumerate(contributor.guesses) if not (guess.active or guess.is_blank)
        ]:
            finding = Finding.from_values("switched off", guesses=indices)
            findings.append(_attribute_finding(scenario, name, finding))
    return findings


def _collect_judgement_findings(scenario: ScenarioWithPrior) -> list[Finding]:
    findings = []
    if scenario.unfinished:
        findings.append(Finding.from_values("unfinished", guesses=scenario.unfinished))
    used_guesses = (scenario.guesses[i] for i in scenario.used_indices)
    if not scenario.a and any(guess.low is not None and guess.own_d for guess in used_guesses):
        findings.append(Finding("scatter needed"))
    return findings


def _attribute_finding(scenario: ScenarioWithPrior, name: str, finding: Finding) -> Finding:
    return replace(finding, expert=name) if scenario.experts else finding
