"""The regression model: its formula, and how its rows are weighted and filtered."""

from typing import Annotated

from pydantic import Field

from bayes_core import limits
from bayes_core.data.row_filters import Filter
from bayes_core.frozen_record import Name
from bayes_core.scenario.schema.composite_record import CompositeRecord, Part

Filters = Annotated[tuple[Filter, ...], Field(max_length=limits.MAX_FILTERS)]


class ModelSpecification(Part):
    """A `formula`, the column that holds the rows' `weights`, and the `filters` that select the rows."""

    formula: Annotated[str, Field(max_length=limits.MAX_FORMULA_CHARACTERS)]
    weights: Name | None = None
    filters: Filters = ()


class HasModel(CompositeRecord):
    """The flat view of a ModelSpecification."""

    model_specification: ModelSpecification
    formula: str
    weights: str | None
    filters: tuple[Filter, ...]

    @property
    def row_columns(self) -> list[str]:
        """The columns by which rows are weighted and filtered."""
        return [*filter(None, [self.weights]), *(row_filter.column for row_filter in self.filters)]
