"""Causes inside the builder."""
