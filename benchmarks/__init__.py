"""The benchmarks produce the tables of docs/reference/benchmarks.md.

Each part is a module whose `run` function yields Markdown tables. Both sides of a ratio are measured in the
same run.
"""
