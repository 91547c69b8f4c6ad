"""The immutable results that users hold."""
