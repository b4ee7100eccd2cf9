"""Converts an expert's judgements to a prior, and reports what that prior implies."""
