"""Reads a log: bytes, then the lines that matter, then records with envelopes undone, then typed events."""

from .reader import BuildLog, Log, read_log

__all__ = ["BuildLog", "Log", "read_log"]
