"""These classes hold a visitor's screen state, which is not part of the scenario or the undo history."""

from dataclasses import dataclass, field

from pydantic import BaseModel


class DraftRange(BaseModel):
    """A draft range holds a predictor's fields as typed. `was` is its name in the scenario, if any."""

    name: str = ""
    low: float | None = None
    high: float | None = None
    levels: str | None = None
    was: str = ""


class RangesDraft(BaseModel):
    """A draft holds ranges that are not applied yet. `begun_from` detects when undo makes it stale."""

    response: str
    rows: list[DraftRange]
    begun_from: str


@dataclass
class ViewState:
    """The view state holds the current page, its selections and the progress through a lesson.

    Attributes
    ----------
    selections : dict of str to str
        The selected option of each tab group and drop-down, by name.
    rendered_tabs : dict of str to str
        The tabs that are rendered on the page.
    step_index : int
        The index of the current lesson step.
    lesson_frame : tuple of (str, int)
        The cache key of the step's frames, and the index of the current frame.
    frame_to_open : tuple of (str, int) or None
        The cache key and index of a frame to open in Explore.
    reply_link : str
        The link that opened the browser tab, if that link is an expert's reply.
    """

    page: str = ""
    is_presenting: bool = False
    window_size: tuple[int, ...] | None = None
    rendered_notices: object = None
    selections: dict[str, str] = field(default_factory=dict)
    rendered_tabs: dict[str, str] = field(default_factory=dict)
    step_index: int = 0
    lesson_frame: tuple[str, int] = ("", 0)
    frame_to_open: tuple[str, int] | None = None
    draft: RangesDraft | None = None
    reply_link: str = ""

    def select_lesson(self, name: str) -> None:
        """Select the lesson called `name`, at its first step."""
        self.selections["lesson"] = name
        self.step_index = 0

    @property
    def lesson_query(self) -> dict[str, str]:
        """The URL query parameters of the selected lesson and step, if the Lectures page is open."""
        name = self.selections.get("lesson") if self.page == "Lectures" else None
        if not name:
            return {}
        query = {"lesson": name}
        if self.step_index:
            query["step"] = str(self.step_index + 1)
        return query
