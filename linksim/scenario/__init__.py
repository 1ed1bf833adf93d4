"""Scenarios: their schema, how files are read and changed, and their sweeps."""
