"""A lesson's steps, which are data in a scenario, are turned into frames of figures and text here."""
