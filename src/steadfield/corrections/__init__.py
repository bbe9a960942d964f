"""Corrections for error in the design matrix."""
