"""How a sheet or a file was read and modelled when it was last open."""

from bayes_core.frozen_record import Name
from bayes_core.io.reading_options import LineNumbers, ReadingOptions
from bayes_core.scenario.schema.analysis_settings import ModelSettings, PictureSettings
from bayes_core.scenario.schema.composite_record import Part
from bayes_core.scenario.schema.data_source import SourceIdentity
from bayes_core.scenario.schema.model_specification import HasModel
from bayes_core.scenario.schema.reference_fit import ReferenceFit


class TableState(Part):
    """The settings, other than the model, of the table whose `Source.identity` is `identity`.

    `fingerprint` and `options` are those of its Source. `hide_responses`, `left_out`, `models`, `picture` and
    `pinned` are the values that the Scenario had when the table was last open.
    """

    identity: SourceIdentity
    fingerprint: Name = ""
    hide_responses: bool = False
    options: ReadingOptions = ReadingOptions()
    left_out: LineNumbers = ()
    models: ModelSettings = ModelSettings()
    picture: PictureSettings = PictureSettings()
    pinned: ReferenceFit | None = None


class TableSettings(HasModel):
    """The ModelSpecification and the TableState that are retained for one table."""

    table_state: TableState
    identity: str
    fingerprint: str
    hide_responses: bool
    options: ReadingOptions
    left_out: tuple[int, ...]
    models: ModelSettings
    picture: PictureSettings
    pinned: ReferenceFit | None
