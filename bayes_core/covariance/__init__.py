"""The covariance structures of the errors, one a module."""
