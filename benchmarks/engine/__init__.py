"""Times the estimators against the fastest peer on each kind of problem."""

import os

# Left unset, importing adelie pins this process, and so every other library, to one core.
os.environ.setdefault("OMP_PROC_BIND", "FALSE")
# Settings that restrict OpenBLAS to older instructions would slow the peers.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
