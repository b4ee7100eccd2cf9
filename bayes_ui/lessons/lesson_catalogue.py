"""The catalogue lists the user's, the course's and the built-in lessons, by the names in their links."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from cachetools import LRUCache, cached

import bayes_core as bc
from bayes_core.app_api import prior_archive
from bayes_ui.lessons.builtin_lessons import BUILTIN_LESSONS
from bayes_ui.lessons.step_frames import StepFrames, compute_step_frames, get_frame_cache_key
from bayes_ui.session import course_directory

UNTITLED = "Untitled lesson"


@dataclass(frozen=True)
class LessonEntry:
    """An entry refers to the lesson at `index` in `scenario.lessons`.

    If `is_shared`, the lesson is the same for every user. If `is_archived`, it is the user's own, and is
    archived with its prior while another prior is active.
    """

    scenario: bc.Scenario
    index: int = 0
    is_shared: bool = True
    is_archived: bool = False

    @property
    def lesson(self) -> bc.Lesson:
        return self.scenario.lessons[self.index]

    def get_shared_frames(self, step: bc.Step) -> StepFrames:
        """Return the frames of `step`, which are computed once and cached for all users.

        Use this only if `is_shared`, which means that the server's owner chose the lesson.
        """
        return _compute_shared_frames(self.scenario, step)[1]


@cached(
    LRUCache(100),
    lambda scenario, step: (id(scenario), get_frame_cache_key(step)),
    condition=threading.Condition(),
)
def _compute_shared_frames(scenario: bc.Scenario, step: bc.Step) -> tuple[bc.Scenario, StepFrames]:
    """Return the frames with `scenario`, so that the cache keeps it alive and its `id` is not reused."""
    return scenario, compute_step_frames(scenario, step)


@cache
def get_builtin_entry(name: str) -> LessonEntry:
    """Return the entry of the built-in lesson `name`, on its own example."""
    return LessonEntry(BUILTIN_LESSONS[name].build_scenario())


def warm_cache() -> None:
    """Precompute the first lesson's first step, which is the slowest and the Lectures page's default."""
    entry = get_builtin_entry(next(iter(BUILTIN_LESSONS)))
    _compute_shared_frames(entry.scenario, entry.lesson.steps[0])


def format_user_lesson_name(index: int) -> str:
    """Return the name that links use for the user's lesson at `index`."""
    return f"my-{index + 1}"


def collect_custom_lessons(user_scenario: bc.Scenario) -> dict[str, LessonEntry]:
    """Return the user's lessons and those in the course directory, by name."""
    entries = {
        format_user_lesson_name(i): LessonEntry(user_scenario, i, is_shared=False)
        for i in range(len(user_scenario.lessons))
    }
    entries = entries or _find_archived_lessons(user_scenario)
    for name, path in course_directory.list_files().items():
        if path.suffix.lower() == ".json":
            with suppress(bc.InputError):  # The file's own link reports the error.
                scenario = course_directory.load_by_path(path)
                for i in range(len(scenario.lessons)):
                    entries.setdefault(f"{name}-{i + 1}" if i else name, LessonEntry(scenario, i))
    return entries


def _find_archived_lessons(user_scenario: bc.Scenario) -> dict[str, LessonEntry]:
    """Return the most recently archived lessons with the same data title and response column.

    Lessons are archived while, for example, the Explore page shows one of their frames.
    """
    entries = (
        archived
        for archived in reversed(user_scenario.set_aside)
        if archived.lessons and archived.title == user_scenario.source.title
    )
    entry = next(
        (
            archived
            for archived in entries
            if prior_archive.get_response_column(archived) == prior_archive.get_response_column(user_scenario)
        ),
        None,
    )
    if entry is None:
        return {}
    scenario = prior_archive.restore_entry(user_scenario.replace(left_out=()), entry)
    return {
        format_user_lesson_name(i): LessonEntry(scenario, i, is_shared=False, is_archived=True)
        for i in range(len(scenario.lessons))
    }


def build_lesson_titles(entries: dict[str, LessonEntry]) -> dict[str, str]:
    """Return the display titles of `entries` and of the built-in lessons, by name."""
    titles = {
        name: f"{'Course' if entry.is_shared else 'Yours'}: {entry.lesson.title or UNTITLED}"
        for name, entry in entries.items()
    }
    return titles | {
        name: f"{i}. {lesson.title}"
        for i, (name, lesson) in enumerate(BUILTIN_LESSONS.items(), 1)
        if name not in titles
    }
