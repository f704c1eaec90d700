"""Held-out evaluation: splitters, cross-validation and leakage diagnostics."""
