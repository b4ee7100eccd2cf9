"""The browser's edits are applied one at a time, and those that are rejected are kept for correction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import bayes_core as bc
from bayes_core.app_api import format_quoted_list
from bayes_ui.session.session_state import EditResult, Session

# A change maps a scenario and a widget's value to the new scenario, or to None if only the view changed.
Change = Callable[[bc.Scenario, Any], EditResult | None]

_NUMBER_KINDS = ("number", "slider", "date")
_TEXT_ENTRY_KINDS = (*_NUMBER_KINDS, "text", "paragraph")


@dataclass(frozen=True)
class EditHandler:
    """A handler holds a widget's `change`, its `kind`, and as `row_id` the id of its row's first widget."""

    change: Change | None
    kind: str
    row_id: str = ""


@dataclass(frozen=True)
class RejectedEdit:
    """A rejected `value` stays in its input with `error`, until corrected or made valid by another edit."""

    handler: EditHandler
    value: Any
    error: bc.InputError


@dataclass
class EditDispatcher:
    """The dispatcher routes each edit message to its widget's handler, and tracks rejected edits.

    `handlers` is keyed by panel and then by widget id. `last_acknowledged` is the sequence number of the last
    message that was handled.
    """

    handlers: dict[str, dict[str, EditHandler]] = field(default_factory=dict)
    last_acknowledged: float = 0
    _rejections: dict[tuple[str, str], RejectedEdit] = field(default_factory=dict)
    _rejections_scenario: bc.Scenario | None = None

    def get_rejections(self, panel: str, scenario: bc.Scenario) -> dict[str, RejectedEdit]:
        """Return the rejected edits of `panel`, by widget id.

        There are none if `scenario` has since changed outside the panels, such as by undo.
        """
        rejections = self._rejections if scenario is self._rejections_scenario else {}
        return {name: rejection for (key, name), rejection in rejections.items() if key == panel}

    def handle_message(self, session: Session, message: dict[str, Any]) -> None:
        """Apply the edit in `message` to `session`.

        A duplicate is ignored, as is a message that arrives before this server has rendered its panel.
        """
        panel, name = message["panel"], message["id"]
        previous_scenario = session.scenario
        if panel not in self.handlers or message["number"] <= self.last_acknowledged:
            return
        self.last_acknowledged = message["number"]
        previous_rejections = self._rejections if previous_scenario is self._rejections_scenario else {}
        self._rejections = {
            key: rejection
            for key, rejection in previous_rejections.items()
            if rejection.handler.kind in _TEXT_ENTRY_KINDS
        }
        handler = self.handlers[panel].get(name)
        if handler and self._apply_edit(session, panel, name, handler, message["value"]):
            if handler.kind in _TEXT_ENTRY_KINDS:
                self._retry_rejected_numbers(session, panel)
            elif session.scenario is not previous_scenario:
                self._drop_rejections(session, panel, handler)
        self._rejections_scenario = session.scenario

    def _apply_edit(self, session: Session, panel: str, name: str, handler: EditHandler, value: Any) -> bool:
        """Commit the edit or record its rejection, and return whether `value` was accepted."""
        try:
            result = handler.change(session.scenario, value) if handler.change else None
            session.commit(result or session.scenario)
        except bc.InputError as error:
            self._rejections[panel, name] = RejectedEdit(handler, value, error.with_traceback(None))
            return False
        self._rejections.pop((panel, name), None)
        return True

    def _retry_rejected_numbers(self, session: Session, panel: str) -> None:
        """Retry the rejected numbers, which an edit (to a range's other end, say) may have made valid."""
        while any(
            self._apply_edit(session, panel, name, rejection.handler, rejection.value)
            for (key, name), rejection in list(self._rejections.items())
            if key == panel and rejection.handler.kind in _NUMBER_KINDS
        ):
            pass

    def _drop_rejections(self, session: Session, panel: str, cause: EditHandler) -> None:
        """Discard the rejections outside the row of `cause`, or all of them if it is a button.

        After such an edit, their inputs may belong to another guess or expert. Each gets a warning.
        """
        dropped = {
            key: rejection
            for key, rejection in self._rejections.items()
            if cause.kind == "button" or (key[0], rejection.handler.row_id) != (panel, cause.row_id)
        }
        self._rejections = {
            key: rejection for key, rejection in self._rejections.items() if key not in dropped
        }
        session.notices += [
            (
                "warning",
                f"Your entry {format_quoted_list([rejection.value])} was not stored. {rejection.error}",
            )
            for rejection in dropped.values()
        ]
