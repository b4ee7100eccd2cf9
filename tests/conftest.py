"""Settings and markers for the whole test suite."""

import gc
import os
from pathlib import Path

import pytest

# Each xdist worker has one core, and idle BLAS threads spin. This must precede the first import of NumPy.
for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")

_BROWSER_TEST_DIRECTORY = Path(__file__).parent / "browser"


# Running first applies the marker before pytest deselects tests by `-m`.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(_BROWSER_TEST_DIRECTORY):
            item.add_marker(pytest.mark.browser)


def pytest_collection_finish():
    """Exempt the imported libraries from garbage collection, which would otherwise scan them repeatedly."""
    gc.freeze()
    gc.set_threshold(50_000)
