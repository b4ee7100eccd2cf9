"""The package holds a visitor's scenario, undo history, cached results and background jobs."""
