"""Simulation, distances, sensitivity and stability."""
