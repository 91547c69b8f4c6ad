"""Where the rows of a table meet the engine. Neither imports the other."""
