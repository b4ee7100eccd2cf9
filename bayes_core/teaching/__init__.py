"""Provides example scenarios, and computations that only lessons use."""
