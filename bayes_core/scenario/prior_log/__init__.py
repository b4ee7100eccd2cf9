"""The package keeps the append-only log of a prior's changes, which supports claims about blinding."""
