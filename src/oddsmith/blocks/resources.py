"""The cores and the memory that this process may use."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_DEFAULT_MEMORY_BYTES = 8 << 30
# By controller: the hierarchy's mount point and the file with the limit (cgroup v2, then v1).
_MEMORY_LIMIT_FILES = {
    "": ("sys/fs/cgroup", "memory.max"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}


@cache
def get_core_count() -> int:
    """Return the number of cores within the CPU affinity and a container's CPU quota."""
    from joblib import cpu_count

    return min(cpu_count(), os.process_cpu_count() or 1)


@cache
def get_available_memory() -> int:
    """Return the default memory budget in bytes: half of the tightest limit on this process."""
    limits = read_cgroup_memory_limits(Path("/"))
    with suppress(AttributeError, ValueError):  # Windows has no sysconf.
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=_DEFAULT_MEMORY_BYTES) // 2


def read_cgroup_memory_limits(root: Path) -> list[int]:
    """Return the memory limits of this process's control group and of all its ancestors."""
    limits = []
    with suppress(OSError):  # Only Linux has control groups.
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in _MEMORY_LIMIT_FILES:
                mount_point, file_name = _MEMORY_LIMIT_FILES[controller]
                group = PurePosixPath(path.lstrip("/"))
                for ancestor in (group, *group.parents):
                    with suppress(OSError, ValueError):  # not mounted here, or "max"
                        limits.append(int((root / mount_point / ancestor / file_name).read_text()))
    return limits
