"""Reads uploaded cases and test rows, and renders their notes and unresolved issues."""

from dataclasses import dataclass

import bayes_core as bc
from bayes_core.app_api import secondary_tables
from bayes_ui.layout import file_settings, file_upload, reading_prompts
from bayes_ui.session.browser_tab import get_session


@dataclass(frozen=True)
class SecondaryUpload:
    """An auxiliary upload connects the uploader `key` to the scenario `field` that stores its table."""

    key: str
    field: str

    def read_pending_upload(self) -> bool:
        """Read any pending file and return True, or render the error and return False if it was rejected."""
        file_upload.read_pending_upload(self.key, self._load_upload)
        if rejected := file_upload.get_rejected_upload(self.key):
            file_settings.render_rejected_upload(self.key, rejected)
        return rejected is None

    def render_read_notes(self, scenario: bc.Scenario) -> None:
        """Render the notes on reading the table with the main data's missing codes and merged labels."""
        source = self._get_source(scenario)
        is_blind = scenario.hide_responses
        overview = get_session().memoize(self.key, (source, is_blind), lambda: source.get_overview(is_blind))
        file_settings.render_read_notes(self.key, overview, self._reread_source)

    def render_issue_prompt(self, scenario: bc.Scenario, *extra_columns: str) -> bool:
        """Render the first unresolved issue in a required column, and return whether there is one.

        The required columns are the predictors, the weights and `extra_columns`. Issues that concern the
        whole table also count.
        """
        source = self._get_source(scenario)
        required_columns = ("", *scenario.data.design.predictors, scenario.weights, *extra_columns)
        if issue := secondary_tables.find_unresolved_issue(scenario, source, required_columns):
            resolvable = source.describe_issue(issue, scenario.hide_responses)
            reading_prompts.render_issue_prompt(
                "cases question", source.name, resolvable, self._reread_source
            )
        return issue is not None

    def _get_source(self, scenario: bc.Scenario) -> bc.Source:
        return secondary_tables.apply_data_options(scenario, getattr(scenario, self.field))

    def _load_upload(self, upload: file_upload.PendingUpload) -> None:
        session = get_session()
        source = secondary_tables.read_secondary_file(
            session.scenario, upload.content, upload.name, upload.options
        )
        session.commit(session.scenario.replace(**{self.field: source}))

    def _reread_source(self, scenario: bc.Scenario, options: bc.ReadingOptions) -> bc.Scenario:
        source = getattr(scenario, self.field)
        if source:
            source = secondary_tables.reread_secondary_file(scenario, source, options)
        return scenario.replace(**{self.field: source})


CASES_UPLOAD = SecondaryUpload("cases", "uploaded_cases")
TEST_ROWS_UPLOAD = SecondaryUpload("test", "test_rows")
