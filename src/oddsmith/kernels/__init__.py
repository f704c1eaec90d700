"""Compiled loops over one block of rows. Import modules individually: each loads numba."""
