"""Reads a file as a typed table, and reports every conversion and omission."""
