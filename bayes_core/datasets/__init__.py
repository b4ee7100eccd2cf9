"""Provides the data sets that are bundled with the package."""
