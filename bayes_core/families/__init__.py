"""The likelihoods: one family a module, each with its link and its auxiliary parameters."""
