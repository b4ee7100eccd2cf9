"""The export package builds the documents, code and archives that a user can download."""
