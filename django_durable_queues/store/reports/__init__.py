"""Reads that describe the load, for the admin, the command and metrics."""
