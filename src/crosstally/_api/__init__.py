"""The functions and classes that count."""
