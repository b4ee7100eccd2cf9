"""The algorithms that compute a posterior, and the encoded priors that they take."""
