"""Chooses the next experiment. Knows builds only through the oracle."""
