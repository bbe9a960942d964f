"""Readers and writers. They take plain values, not a job."""
