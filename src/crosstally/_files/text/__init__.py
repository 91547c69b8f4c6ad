"""Text: its records, its header, and what its cells spell."""
