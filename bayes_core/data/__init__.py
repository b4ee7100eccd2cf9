"""The model frame: the rows that a formula uses, their weights, and their QR factor."""
