"""Reproducible experiments and their runner."""
