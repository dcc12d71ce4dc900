"""Counts the cores that this process may use, and resolves a thread count."""

import contextlib
import functools
import math
import os
from pathlib import Path

from iarnn_keras.errors import InputError

# Tokenization holds the GIL, so more threads add memory and little speed.
MAX_DEFAULT_THREAD_COUNT = 4


def resolve_thread_count(thread_count: int | None) -> int:
    """Returns `thread_count`, or for None the usable cores, up to `MAX_DEFAULT_THREAD_COUNT`."""
    if thread_count is None:
        return min(count_usable_cores(), MAX_DEFAULT_THREAD_COUNT)
    if type(thread_count) is not int or thread_count < 1:
        raise InputError(f"`thread_count` must be a positive integer. Received: {thread_count!r}")
    return thread_count


def count_usable_cores() -> int:
    """Returns the size of the affinity mask, or the cgroup's CPU quota if that is lower."""
    return math.ceil(min(os.process_cpu_count() or 1, read_cpu_quota()))


@functools.cache
def read_cpu_quota(root: Path = Path("/")) -> float:
    """Returns the lowest quota of this process's cgroups and their ancestors, in cores."""
    quotas, mount = [math.inf], root / "sys/fs/cgroup"
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group_name = line.split(":", 2)
        # Version 2 has one hierarchy, with no controller names.
        filenames = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(group_name.lstrip("/"))
        for ancestor in (group, *group.parents):
            # The files are absent, or hold "max" or −1, where there is no quota.
            with contextlib.suppress(OSError, ValueError):
                texts = ((mount / controllers / ancestor / name).read_text() for name in filenames)
                quota, period = map(int, " ".join(texts).split())
                quotas += [quota / period] if quota > 0 else []
    return min(quotas)
