"""Offline tools: training, conversion, benchmarks and reports."""
