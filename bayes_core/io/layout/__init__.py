"""Detection of the table in a grid of cells: its header, its data rows and its summary rows."""
