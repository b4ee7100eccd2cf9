"""The priors, each an immutable value that supplies its own marginal likelihood and posterior."""
