"""Parsing of formulas into terms, and encoding of terms as design matrix columns."""
