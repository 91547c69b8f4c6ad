"""What the first rows settle before any are counted: the two classes of a threshold, and those of scores."""
