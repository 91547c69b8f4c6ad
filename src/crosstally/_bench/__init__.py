"""What `crosstally bench` and the benchmarks measure, and how."""
