"""Merges an expert's reply into the study, confirming first if it may replace newer answers."""

from dataclasses import dataclass

import bayes_core as bc
from bayes_core import remote
from bayes_ui.layout import page_elements
from bayes_ui.session.browser_tab import get_session
from bayes_ui.session.session_state import EditResult
from bayes_ui.widgets import toolkit
from bayes_ui.widgets.toolkit import Group, Row


@dataclass
class _PendingReply:
    """The state holds the reply that awaits the user's confirmation, if any."""

    reply: bc.Scenario | None = None


def merge_reply(scenario: bc.Scenario, reply: bc.Scenario) -> EditResult | None:
    """Return `scenario` with `reply` merged, or None if the user must confirm the merge first."""
    if remote.is_reply_older(scenario, reply) is False:
        return _force_merge(scenario, reply)
    remote.merged(scenario, reply, replace_newer=True)  # This raises if the reply cannot be merged.
    get_session().get_state(_PendingReply).reply = reply
    return None


def merge_reply_link(scenario: bc.Scenario, link: str) -> EditResult | None:
    """Decode the reply in `link` and pass it to `merge_reply`; return None if `link` is blank."""
    return merge_reply(scenario, bc.from_link(link)) if link.strip() else None


def _force_merge(scenario: bc.Scenario, reply: bc.Scenario) -> EditResult:
    session = get_session()
    merged = remote.merged(scenario, reply, replace_newer=True)
    session.logs.store_log(merged.log)
    session.get_state(_PendingReply).reply = None
    name = merged.experts[remote.find_invited_expert(merged, reply) or 0].name
    return merged, [f"The reply of {name} is merged. Undo takes it out again."]


def render_pending_reply_prompt() -> None:
    """Ask whether a reply that is not known to be the latest should replace an expert's answers."""
    session = get_session()
    pending = session.get_state(_PendingReply)
    reply = pending.reply
    if reply is None or (index := remote.find_invited_expert(session.scenario, reply)) is None:
        return
    age_phrase = "is older than" if remote.is_reply_older(session.scenario, reply) else "may be older than"
    page_elements.render_notice(
        f"That reply {age_phrase} the answers that {session.scenario.experts[index].name} has now.", "warning"
    )
    buttons = [
        toolkit.build_button(
            "keep answers", "Keep the present answers", lambda _: setattr(pending, "reply", None)
        ),
        toolkit.build_button(
            "use reply", "Replace them with this reply", lambda scenario: _force_merge(scenario, reply)
        ),
    ]
    toolkit.render_panel("pending reply", Group([Row(buttons)], "strip answers"))


def get_reply_payload() -> dict[str, str] | None:
    """Return the invitation key and reply link if the tab was opened on a reply and has no edits."""
    session = get_session()
    if not (session.view.reply_link and session.scenario.invitation) or session.undo_stack:
        return None
    return {"invitation": session.scenario.invitation, "link": session.view.reply_link}
