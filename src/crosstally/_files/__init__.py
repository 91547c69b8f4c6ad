"""Labels in files: which files, how each format is read, and how their counts come together."""
