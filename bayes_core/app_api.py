"""The names that `bayes_ui` needs besides the documented API. They may change in any release."""

from bayes_core.checks import diagnostics, predictive_checks
from bayes_core.checks.prior_conflict import find_out_of_range_cases
from bayes_core.datasets.bundled_datasets import DATASETS
from bayes_core.elicitation import suggested_comparisons
from bayes_core.elicitation.candidate_cases import compute_central_case
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.engines.dispatch import select_engine
from bayes_core.families.family import AuxiliaryParameter
from bayes_core.families.gaussian import RESIDUAL_VARIANCE
from bayes_core.formatting import (
    choose_round_step,
    choose_significant_digits,
    format_count,
    format_interval,
    format_list,
    format_model_name,
    format_number,
    format_percent,
    format_probability,
    format_quoted_list,
    round_to_step,
    truncate_text,
)
from bayes_core.formula import formula_builder
from bayes_core.formula.cases import Case
from bayes_core.inference import plan_model_search
from bayes_core.interactive import prior_feedback, scenario_parameters
from bayes_core.interactive.batch_planning import build_batch_planner
from bayes_core.interactive.partial_residual_plot import PartialResidualPlot
from bayes_core.interactive.scenario_batch import ComputeBudgetError, ScenarioBatch
from bayes_core.io.layout.row_label_detection import find_label_column, format_label
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.read_report import FileExcerpt, ReadResult, RowRole
from bayes_core.io.table_overview import ResolvableIssue, TableOverview
from bayes_core.io.table_reader import preview_file
from bayes_core.io.types.column_values import as_days, format_level, from_days, infer_column_type
from bayes_core.io.types.number_notation import parse_number_input
from bayes_core.model_selection.model_probabilities import ModelProbabilities
from bayes_core.model_selection.search.importance_reweighting import ImportanceSample
from bayes_core.model_selection.search_plan import SearchPlan
from bayes_core.posterior import question_encoding
from bayes_core.posterior.parameter_distribution import ParameterDistribution, ScalarDistribution
from bayes_core.posterior.predictive import Predictive
from bayes_core.posterior.predictor_grid import PredictorGrid
from bayes_core.posterior.question_encoding import EncodedContrast
from bayes_core.priors.prior_base import Prior
from bayes_core.scenario import secondary_tables, study_planning
from bayes_core.scenario.edits import (
    column_renaming,
    model_changes,
    prior_archive,
    prior_edits,
    row_edits,
    table_matching,
)
from bayes_core.scenario.prior_log import log_updates
from bayes_core.scenario.prior_log.log_schema import (
    GROUP_KEY,
    SETTINGS_KEY,
    EntryKind,
    LogEntry,
    LoggedChange,
    PriorLog,
)
from bayes_core.scenario.schema.archived_prior import ArchivedPrior
from bayes_core.scenario.storage import migrations, redaction
from bayes_core.scenario.storage.serialization import serialize_outline, serialize_scenario
from bayes_core.teaching import course_script
from bayes_core.teaching.sequential_rows import fork_scenario_from_frame, get_row_count_parameter
from bayes_core.tunable_parameter import TunableParameter

__all__ = [
    "DATASETS",
    "GROUP_KEY",
    "RESIDUAL_VARIANCE",
    "SETTINGS_KEY",
    "ArchivedPrior",
    "AuxiliaryParameter",
    "Case",
    "ComputeBudgetError",
    "EncodedContrast",
    "EntryKind",
    "FileExcerpt",
    "Fit",
    "ImportanceSample",
    "LogEntry",
    "LoggedChange",
    "ModelProbabilities",
    "ParameterDistribution",
    "PartialResidualPlot",
    "Predictive",
    "PredictorGrid",
    "Prior",
    "PriorLog",
    "ReadIssue",
    "ReadResult",
    "ResolvableIssue",
    "RowRole",
    "ScalarDistribution",
    "ScenarioBatch",
    "SearchPlan",
    "TableOverview",
    "TunableParameter",
    "as_days",
    "build_batch_planner",
    "choose_round_step",
    "choose_significant_digits",
    "column_renaming",
    "compute_central_case",
    "course_script",
    "diagnostics",
    "find_label_column",
    "find_out_of_range_cases",
    "fork_scenario_from_frame",
    "format_count",
    "format_interval",
    "format_label",
    "format_level",
    "format_list",
    "format_model_name",
    "format_number",
    "format_percent",
    "format_probability",
    "format_quoted_list",
    "formula_builder",
    "from_days",
    "get_row_count_parameter",
    "infer_column_type",
    "log_updates",
    "migrations",
    "model_changes",
    "parse_number_input",
    "plan_model_search",
    "predictive_checks",
    "preview_file",
    "prior_archive",
    "prior_edits",
    "prior_feedback",
    "question_encoding",
    "redaction",
    "round_to_step",
    "row_edits",
    "scenario_parameters",
    "secondary_tables",
    "select_engine",
    "serialize_outline",
    "serialize_scenario",
    "study_planning",
    "suggested_comparisons",
    "table_matching",
    "truncate_text",
]
