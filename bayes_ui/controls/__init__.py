"""The controls package builds the widgets of each panel, and the edits that they apply."""
