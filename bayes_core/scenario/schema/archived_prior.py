"""An analysis that is archived until its response or its data are in use again."""

from bayes_core.frozen_record import Name
from bayes_core.scenario.schema.analysis_settings import AnalysisSettings
from bayes_core.scenario.schema.composite_record import Part
from bayes_core.scenario.schema.reference_fit import HasExcludedRows


class DataLabel(Part):
    """The `title` of an analysis's data, and the name of the `example` if they are a bundled dataset."""

    title: Name
    example: Name | None = None


class ArchivedPrior(HasExcludedRows, AnalysisSettings):
    """The AnalysisSettings and ExcludedRows of an analysis, with a DataLabel instead of its data."""

    data_label: DataLabel
    title: str
    example: str | None
