"""Finished counts, and the formulas that read them. Classes run along the last axis."""
