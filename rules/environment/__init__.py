"""Causes in the installation, the GPU and the calling code."""
