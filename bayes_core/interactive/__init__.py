"""Provides tunable parameters, batches of scenarios and plot geometry for interactive interfaces."""
