"""Benchmarks that run the code that ships."""
