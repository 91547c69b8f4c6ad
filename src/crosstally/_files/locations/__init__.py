"""Where files lie, which of them make up a table, and how they are opened."""
