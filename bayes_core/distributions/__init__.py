"""The probability distributions of posterior quantities."""
