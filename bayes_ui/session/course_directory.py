"""The course directory holds the data sets and lessons that a deployment offers to every user."""

import os
import re
import threading
from functools import lru_cache
from pathlib import Path

import bayes_core as bc
from bayes_core.app_api import format_quoted_list, redaction
from bayes_ui.session.initial_scenario import read_scenario

COURSE_DIRECTORY_ENV = "BAYES_LAB_COURSE"
_FILE_NAME_PATTERN = re.compile(
    r"[^.~].*\.(json|[ct]sv|xls[xb]?|ods|sav|dta|sas7bdat|rds|rda|rdata|parquet)", re.I
)
_MAX_FILES = 200
# The lock ensures that a file is read only once when a whole class opens its link at the same time.
_read_lock = threading.Lock()


def list_files() -> dict[str, Path]:
    """Return the paths of the course's files, keyed by the name that links use.

    That name is the file's stem, or its full name if the stem is taken. Scenario files get their stems first.
    """
    directory = Path(os.environ[COURSE_DIRECTORY_ENV]) if os.environ.get(COURSE_DIRECTORY_ENV) else None
    entries = sorted(directory.iterdir()) if directory and directory.is_dir() else []
    paths = [path for path in entries if _FILE_NAME_PATTERN.fullmatch(path.name)]
    paths_by_name: dict[str, Path] = {}
    for path in sorted(paths[:_MAX_FILES], key=lambda path: path.suffix.lower() != ".json"):
        paths_by_name[path.name if path.stem in paths_by_name else path.stem] = path
    return dict(sorted(paths_by_name.items()))


def load_by_name(name: str) -> bc.Scenario:
    """Load the course file whose key in `list_files` is `name`.

    Raises InputError if there is no such file, or it cannot be read.
    """
    if (path := list_files().get(name)) is None:
        raise bc.InputError(
            f"This server's course has nothing called {format_quoted_list([name])}. Check the link."
        )
    return load_by_path(path)


def load_by_path(path: Path) -> bc.Scenario:
    """Load the course file at `path`, which is a value of `list_files`.

    Raises InputError if it cannot be read.
    """
    try:
        with _read_lock:
            result = _read_cached(path, path.stat().st_mtime_ns)
    except OSError:
        result = "The server cannot read the file. Ask whoever runs it to check the file's permissions."
    if isinstance(result, str):
        raise bc.InputError(f"The course's {format_quoted_list([path.name])} cannot be opened. {result}")
    return result


@lru_cache(_MAX_FILES)
def _read_cached(path: Path, mtime_ns: int) -> bc.Scenario | str:
    """Return the redacted scenario, or the error message so that failures are cached too.

    `mtime_ns` is part of the cache key, so that a modified file is read again.
    """
    try:
        return redaction.redact_for_course(read_scenario(path))
    except bc.InputError as error:
        return str(error)
