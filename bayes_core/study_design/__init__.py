"""Computes the assurance of a planned study, and the sample size that reaches a target."""
