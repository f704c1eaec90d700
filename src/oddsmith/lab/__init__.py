"""The interactive lesson. The scripts that it displays load their data with these functions."""

from oddsmith.lab.samples import open_sample, real_tumours

__all__ = ["open_sample", "real_tumours"]
