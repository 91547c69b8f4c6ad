"""The one path from batches to counts."""
