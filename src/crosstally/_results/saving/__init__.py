"""The saved forms of results."""
