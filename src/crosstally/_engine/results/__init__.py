"""How histograms become results, on the host and in NumPy. Unanswered and dropped rows are read off their cells."""
