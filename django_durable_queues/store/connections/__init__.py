"""Connections to `DATABASE` that belong to this package and not to the project."""
