"""An earlier fit that is pinned for comparison."""

from collections.abc import Mapping

from bayes_core.io.reading_options import LineNumbers
from bayes_core.scenario.schema.composite_record import CompositeRecord, Part
from bayes_core.scenario.schema.data_source import SourceIdentity
from bayes_core.scenario.schema.model_specification import HasModel
from bayes_core.scenario.schema.prior_specification import HasPrior


class ExcludedRows(Part):
    """The line numbers of the `left_out` rows, and the `Source.identity` of their `file`."""

    left_out: LineNumbers = ()
    file: SourceIdentity = ""


class HasExcludedRows(CompositeRecord):
    """The flat view of ExcludedRows."""

    excluded_rows: ExcludedRows
    left_out: tuple[int, ...]
    file: str


class ReferenceFit(HasExcludedRows, HasPrior, HasModel):
    """The ModelSpecification, PriorSpecification and ExcludedRows that define a posterior on a table."""

    def _reconcile_parts(self) -> Mapping[str, Part]:
        return {"prior_specification": self.prior_specification.assign_measures(self.formula)}
