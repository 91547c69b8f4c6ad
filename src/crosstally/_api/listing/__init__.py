"""The rows behind a count: which are picked, which of those are kept, and in what form they are given."""
