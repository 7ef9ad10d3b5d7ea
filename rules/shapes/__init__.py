"""Causes in profiles and tensor shapes."""
