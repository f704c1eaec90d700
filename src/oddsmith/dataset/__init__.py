"""Labelled tables: column roles, label encoding, partitions and sampling."""
