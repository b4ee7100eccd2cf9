"""Model probabilities and model averaging."""
