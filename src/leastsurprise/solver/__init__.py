"""Rows in, a tilt out. Nothing here knows a column's name."""
