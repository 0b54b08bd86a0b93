"""The benchmarks behind `covey bench`."""
