"""Accuracy measurements. Run each with ``python -m benchmarks.accuracy.NAME``."""
