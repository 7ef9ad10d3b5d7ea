"""Causes in the GPU's, the host's or the workspace's memory."""
