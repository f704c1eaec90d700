"""Drift between new rows and the training data."""
