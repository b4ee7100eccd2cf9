"""Exact Bayesian linear regression with priors specified by pseudo-observations.

This module exports the public API, which docs/reference/api.md describes.
"""

from bayes_core.checks.diagnostics import guess_influence, leave_one_out, prior_share
from bayes_core.checks.extrapolation import extrapolated, extrapolation
from bayes_core.checks.predictive_checks import predictive_check
from bayes_core.checks.predictive_scores import FitComparison, compare_fits, goodness
from bayes_core.checks.prior_conflict import Check, check
from bayes_core.checks.sensitivity import Sensitivity, sensitivity
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.data.row_filters import Filter
from bayes_core.elicitation.calibration import prior_from_answers
from bayes_core.elicitation.case_suggestion import suggest_cases
from bayes_core.elicitation.plug_in_calibration import (
    d_from_range,
    largest_from_sigma,
    range_from_d,
    sigma_from_largest,
)
from bayes_core.elicitation.prior_review import Review, at_sigma0, review
from bayes_core.elicitation.suggested_comparisons import group_slopes, level_pairs
from bayes_core.elicitation.weakly_informative import weak_prior
from bayes_core.engines.conjugate.conjugate_posterior import Posterior
from bayes_core.engines.conjugate.mixture_posterior import PooledPosterior
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.errors import (
    AmbiguousDateError,
    AmbiguousNumberError,
    DoubtfulRowError,
    InputError,
    NotConvergedError,
    StrayWordError,
)
from bayes_core.findings import Finding
from bayes_core.inference import compare, data_alone, fit, prior_alone
from bayes_core.io.reading_options import ColumnOptions, ReadingOptions
from bayes_core.io.table_reader import read_table, sheet_names
from bayes_core.model_selection.model_comparison import ModelComparison
from bayes_core.posterior.posterior_base import Summary
from bayes_core.posterior.predictor_grid import path_along
from bayes_core.posterior.question_encoding import Question
from bayes_core.priors.empirical_bayes import BIC, EmpiricalBayes
from bayes_core.priors.g_mixtures import HyperG, ZellnerSiow
from bayes_core.priors.g_prior import GPrior
from bayes_core.priors.hoff_prior import HoffPrior
from bayes_core.priors.linear_pool import Pool
from bayes_core.priors.pseudo_observations import PseudoObservations
from bayes_core.scenario.edits import experts, interview, remote
from bayes_core.scenario.example_scenarios import EXAMPLES, example
from bayes_core.scenario.from_model import scenario_of
from bayes_core.scenario.prior_log.log_updates import log_changes
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.analysis_settings import ModelSettings, PictureSettings
from bayes_core.scenario.schema.data_source import Range, Source
from bayes_core.scenario.schema.expert_judgements import Expert, Guess
from bayes_core.scenario.schema.lesson_schema import Lesson, Step
from bayes_core.scenario.schema.study_description import Participant, Planning, Study
from bayes_core.scenario.storage.serialization import from_link, load_scenario, save_scenario, to_link
from bayes_core.study_design.assurance import SampleSize, assurance, sample_size

__version__ = "0.3.0"

__all__ = [
    "BIC",
    "EXAMPLES",
    "AmbiguousDateError",
    "AmbiguousNumberError",
    "Belief",
    "Check",
    "ColumnOptions",
    "DoubtfulRowError",
    "EmpiricalBayes",
    "Expert",
    "Filter",
    "Finding",
    "FitComparison",
    "GPrior",
    "Guess",
    "HoffPrior",
    "HyperG",
    "InputError",
    "Lesson",
    "ModelComparison",
    "ModelSettings",
    "NotConvergedError",
    "Participant",
    "PictureSettings",
    "Planning",
    "Pool",
    "PooledPosterior",
    "Posterior",
    "Predictors",
    "PseudoObservations",
    "Question",
    "Range",
    "ReadingOptions",
    "Regression",
    "Review",
    "SampleSize",
    "Scenario",
    "Sensitivity",
    "Source",
    "Step",
    "StrayWordError",
    "Study",
    "Summary",
    "ZellnerSiow",
    "assurance",
    "at_sigma0",
    "check",
    "compare",
    "compare_fits",
    "d_from_range",
    "data_alone",
    "example",
    "experts",
    "extrapolated",
    "extrapolation",
    "fit",
    "from_link",
    "goodness",
    "group_slopes",
    "guess_influence",
    "interview",
    "largest_from_sigma",
    "leave_one_out",
    "level_pairs",
    "load_scenario",
    "log_changes",
    "path_along",
    "predictive_check",
    "prior_alone",
    "prior_from_answers",
    "prior_share",
    "range_from_d",
    "read_table",
    "remote",
    "review",
    "sample_size",
    "save_scenario",
    "scenario_of",
    "sensitivity",
    "sheet_names",
    "sigma_from_largest",
    "suggest_cases",
    "to_link",
    "weak_prior",
]
