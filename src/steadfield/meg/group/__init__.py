"""Conditions within a subject, and subjects within a study."""
