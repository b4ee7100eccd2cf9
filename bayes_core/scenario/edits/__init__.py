"""Each edit is a function that takes a scenario and returns a changed copy."""
