"""Diagnostics for tempered posteriors: sensitivity, and the choice of gamma."""
