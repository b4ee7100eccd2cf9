"""The upload budget totals the uploads that all tabs hold, and admits more only within the limit."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from streamlit import runtime

import bayes_core as bc
from bayes_ui.session import upload_memory
from bayes_ui.session.session_state import Session

# Sizes in bytes are keyed by object id, so that a shared file or table counts once.
type SizesById = dict[int, int]


class UploadMemoryError(bc.InputError):
    """A table does not fit within the memory limit on all sessions' uploads."""


class UploadBudget:
    """The budget keeps the total size of uploads within `upload_memory.MAX_BYTES`.

    `measure_tabs(session)` yields the sizes that each tab holds, less those held only by the undo history of
    `session`. `evict_idle` frees the uploads of idle and disconnected tabs, and returns whether it found
    any.
    """

    def __init__(
        self, measure_tabs: Callable[[Session | None], Iterable[SizesById]], evict_idle: Callable[[], bool]
    ) -> None:
        self._measure_tabs = measure_tabs
        self._evict_idle = evict_idle
        self._reserved: SizesById = {}

    @contextmanager
    def reserve(self, byte_count: int, owner: Session | None) -> Iterator[bool]:
        """Yield whether `byte_count` more bytes fit, and if so reserve them until the context exits."""
        key = object()
        has_capacity = self._has_capacity(owner, {id(key): byte_count})
        self._reserved[id(key)] = byte_count if has_capacity else 0
        try:
            yield has_capacity
        finally:
            del self._reserved[id(key)]

    def admit_tables(self, owner: Session, added_sizes: SizesById) -> None:
        """Make space for the tables in `added_sizes`, discarding the oldest undo steps of `owner` as needed.

        Raises UploadMemoryError if they would not fit even without that undo history.
        """
        if not self._has_capacity(owner, added_sizes):
            raise UploadMemoryError(upload_memory.MEMORY_FULL_MESSAGE)
        while owner.undo_stack and not self._is_within_limit(None, added_sizes):
            del owner.undo_stack[0]

    def _has_capacity(self, owner: Session | None, added_sizes: SizesById) -> bool:
        """Return whether `added_sizes` fits, evicting idle tabs first if it otherwise would not.

        The eviction matters because a reloaded tab leaves a copy of its tables behind.
        """
        return self._is_within_limit(owner, added_sizes) or (
            self._evict_idle() and self._is_within_limit(owner, added_sizes)
        )

    def _is_within_limit(self, owner: Session | None, added_sizes: SizesById) -> bool:
        sizes = added_sizes | self._reserved
        for tab_sizes in self._measure_tabs(owner):
            sizes |= tab_sizes
        return sum(sizes.values()) + _measure_unconsumed_files() <= upload_memory.MAX_BYTES


def _measure_unconsumed_files() -> int:
    """Return the total bytes of the files that Streamlit has received and no page has consumed yet."""
    statistics = runtime.get_instance().uploaded_file_mgr.get_stats() if runtime.exists() else {}
    return sum(getattr(stat, "byte_length", 0) for family in statistics.values() for stat in family)
