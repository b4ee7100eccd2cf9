"""Scenarios, which hold all of a user's choices, with their edits, parameters, storage and examples."""
