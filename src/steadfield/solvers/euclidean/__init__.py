"""Penalised Euclidean distance (PED) regression."""
