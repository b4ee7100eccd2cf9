"""Summaries, predictions and contrasts, written once for every engine."""
