"""How far a score can be trusted: intervals and tests, from counts alone."""
