"""The stored layout of a scenario, in which the fields of all its parts are on one level.

The selected person's judgements are on that level too, and their own entry is stored empty. The models are
generated from the parts, so that a stored field is validated by its part's declaration.
"""

from collections.abc import Callable
from typing import Any

from pydantic import create_model

from bayes_core.frozen_record import Record
from bayes_core.scenario.scenario import Scenario
from bayes_core.scenario.schema.archived_prior import ArchivedPrior
from bayes_core.scenario.schema.composite_record import CompositeRecord
from bayes_core.scenario.schema.expert_judgements import JUDGEMENT_FIELDS, ExpertJudgements
from bayes_core.scenario.schema.prior_specification import HasPrior
from bayes_core.scenario.schema.reference_fit import ReferenceFit
from bayes_core.scenario.schema.table_settings import TableSettings

# Fields are written and validated in these orders. Any that is not listed follows, in the order of the parts.
_FIT_ORDER = (
    *("formula", *JUDGEMENT_FIELDS, "weights", "filters"),
    *("informative", "weak", "experts", "speaker", "consensus", "pooled", "robust"),
)
_ANALYSIS_ORDER = (
    *_FIT_ORDER,
    "level",
    "models",
    "new_cases",
    "threshold",
    "averaged",
    "questions",
    "pinned",
)
_ARCHIVED_PRIOR_ORDER = (*_ANALYSIS_ORDER, "study", "planning", "lessons", "log", "title", "example")
_SCENARIO_ORDER = (
    *_ANALYSIS_ORDER,
    *("study", "planning", "lessons", "log", "source", "hide_responses", "hidden_columns"),
)
_TABLE_SETTINGS_ORDER = ("formula", "identity", "fingerprint", "hide_responses", "options")

_EMPTY_JUDGEMENTS = ExpertJudgements()
_STORED_TYPES: dict[type[CompositeRecord], Any] = {}
_COMPOSITE_TYPES: dict[type, type[CompositeRecord]] = {}
# The fields that hold composites, alone or in a tuple.
_NESTED_FIELDS = ("pinned", "set_aside", "table_settings")


def _define_layout(composite_type: type[CompositeRecord], order: tuple[str, ...], **nested_types: Any) -> Any:
    """Return the flat model of a composite. `nested_types` are the stored types of its nested fields."""
    fields = dict(ExpertJudgements.model_fields) if issubclass(composite_type, HasPrior) else {}
    for part_type in composite_type.part_types.values():
        fields |= part_type.model_fields
    definitions: dict[str, Any] = {
        name: (nested_types.get(name, fields[name].annotation), fields[name]) for name in (*order, *fields)
    }
    stored_type = create_model(f"Stored{composite_type.__name__}", __base__=Record, **definitions)
    _STORED_TYPES[composite_type], _COMPOSITE_TYPES[stored_type] = stored_type, composite_type
    return stored_type


_StoredFit = _define_layout(ReferenceFit, _FIT_ORDER)
_StoredArchivedPrior = _define_layout(ArchivedPrior, _ARCHIVED_PRIOR_ORDER, pinned=_StoredFit | None)
_StoredTableSettings = _define_layout(TableSettings, _TABLE_SETTINGS_ORDER, pinned=_StoredFit | None)
StoredScenario = _define_layout(
    Scenario,
    _SCENARIO_ORDER,
    pinned=_StoredFit | None,
    set_aside=tuple[_StoredArchivedPrior, ...],  # type: ignore[valid-type]
    table_settings=tuple[_StoredTableSettings, ...],  # type: ignore[valid-type]
)


def flatten_record(composite: CompositeRecord) -> Record:
    """Return the composite as an instance of its stored model."""
    fields = {name: getattr(composite, name) for name in composite.part_name_by_field}
    if isinstance(composite, HasPrior):
        if composite.speaker is None:
            fields["consensus"] = _EMPTY_JUDGEMENTS
        else:
            fields["experts"] = experts = list(composite.experts)
            experts[composite.speaker] = experts[composite.speaker].replace(
                **_EMPTY_JUDGEMENTS.judgement_fields
            )
    stored: Record = _STORED_TYPES[type(composite)](**_convert_nested(fields, flatten_record))
    return stored


def compose_record(stored: Record) -> Any:
    """Return the composite that an instance of a stored model describes."""
    return _COMPOSITE_TYPES[type(stored)](**_convert_nested(dict(stored), compose_record))


def _convert_nested(fields: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    return fields | {
        name: tuple(map(convert, value)) if isinstance(value, tuple) else convert(value)
        for name in _NESTED_FIELDS
        if (value := fields.get(name))
    }
