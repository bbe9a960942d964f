"""Descriptions of how a design matrix is wrong."""
