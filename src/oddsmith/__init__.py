"""From a labelled table to probabilities you can trust and decisions you can defend."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi, and imported on first use: importing scikit-learn
# or numba takes longer than most fits.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
