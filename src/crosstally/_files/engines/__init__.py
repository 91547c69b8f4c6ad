"""Tables of engines that can count for themselves: Spark, DuckDB, and whatever Ibis reaches."""
