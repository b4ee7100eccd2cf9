"""Checks of the agreement between prior, data and model, and of sensitivity to the prior."""
