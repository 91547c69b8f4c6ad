"""Counts in, numbers out. Classes run along the last axis; any leading axes are carried through."""
