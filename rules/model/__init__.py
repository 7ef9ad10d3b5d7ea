"""Causes in the model's ops, types and structure."""
