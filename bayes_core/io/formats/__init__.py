"""Decodes the bytes of each file format to a grid of cells, or to stored columns."""
