"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIPS = Path("/proc/self/cgroup")


def usable_cores(root: Path = CGROUPS, memberships: Path = MEMBERSHIPS) -> int:
    """Its affinity mask, within its cgroups' quotas. A part of a core counts as one."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, _quotas(root, memberships))])


def _quotas(root: Path, memberships: Path) -> Iterator[float]:
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            folder, names = root, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            folder, names = root / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # An ancestor's quota binds too. A container may see its own group at the root.
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError):
                quota, period = " ".join((folder / group / n).read_text() for n in names).split()
                if quota not in ("max", "-1"):
                    yield int(quota) / int(period)
