"""One drop-down switches between the examples, the course's files and the user's own study."""

import bayes_core as bc
from bayes_core.app_api import DATASETS, prior_archive
from bayes_ui.session import course_directory
from bayes_ui.session.browser_tab import get_session
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Widget

_COURSE_PREFIX = "course "


def build_example_select() -> Widget:
    """Build the drop-down that loads an example, a course file or the user's last study."""
    session = get_session()
    user_scenario = session.last_user_scenario if session.scenario.source.example else session.scenario

    def load_example(scenario: bc.Scenario, name: str) -> bc.Scenario | None:
        if name.startswith(_COURSE_PREFIX):
            return prior_archive.switch_scenario(
                scenario, course_directory.load_by_name(name.removeprefix(_COURSE_PREFIX))
            )
        if name:
            return prior_archive.with_example(scenario, name)
        if user_scenario is None:
            return None
        return prior_archive.switch_scenario(scenario, session.table_store.restore_tables(user_scenario)[0])

    titles = {"": f"Yours: {user_scenario.source.title}"} if user_scenario else {}
    titles |= {_COURSE_PREFIX + name: f"Course: {name}" for name in course_directory.list_files()}
    titles |= {name: dataset.title for name, dataset in DATASETS.items()}
    return toolkit.build_select(
        "example", "Example", session.scenario.source.example or "", load_example, titles
    )
