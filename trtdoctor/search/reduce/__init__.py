"""Cuts a failing model down to the smallest one that fails the same way."""
