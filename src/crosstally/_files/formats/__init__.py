"""A reader for each format. It gives rows, and knows nothing of classes."""
