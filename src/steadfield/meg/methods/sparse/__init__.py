"""Penalised methods, and covariance matching."""
