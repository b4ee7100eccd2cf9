"""Inference of each column's type, and parsing of its cells."""
