"""The stored fields of a scenario's parts."""
