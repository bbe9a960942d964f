"""Compiled loops. The only package that imports numba."""
