"""Tools for surveys, observational studies and N-way tables."""
