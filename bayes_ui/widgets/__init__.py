"""The widget toolkit: builders, slider grids, help texts, and the queue that applies edits."""
