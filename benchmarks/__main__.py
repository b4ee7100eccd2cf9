"""`python -m benchmarks [PART ...]` runs the named parts of `BENCHMARKS`, or all of them."""

import importlib
import sys

BENCHMARKS = (
    "core",
    "models",
    "questions",
    "pools",
    "samplers",
    "coverage",
    "worst_cases",
    "reading",
    "persistence",
    "sizes",
    "drag",
    "lessons",
    "load_times",
    "classroom",
    "overload",
)

for name in sys.argv[1:] or BENCHMARKS:
    if name not in BENCHMARKS:
        sys.exit(f"Unknown benchmark {name!r}. Choose from: {', '.join(BENCHMARKS)}.")
    for table in importlib.import_module(f"benchmarks.{name}").run():
        print(table, end="\n\n", flush=True)
