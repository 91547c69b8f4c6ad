"""What every layer shares: labels, counts and their stored form, errors and types."""
