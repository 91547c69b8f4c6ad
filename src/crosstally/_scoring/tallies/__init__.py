"""The counts of a finished result, in the layouts that the formulas and the statistics read."""
