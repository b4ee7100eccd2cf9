"""Searches for the most probable models, by exact enumeration or by Markov chain Monte Carlo.

Throughout, `models` is a boolean array of shape (model, term), and a model's size is its number of free
terms. Its weight is its prior weight times its marginal likelihood, an unnormalised posterior probability.
"""
