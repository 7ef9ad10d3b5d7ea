"""Causes in INT8 calibration and Q/DQ nodes."""
