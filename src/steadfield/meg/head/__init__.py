"""Sensors, their pose, conductors, the template head and source spaces."""
