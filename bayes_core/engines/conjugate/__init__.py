"""The closed-form posterior of the normal linear model."""
