"""What every layer shares: axes, the histogram, labels, errors and types."""
