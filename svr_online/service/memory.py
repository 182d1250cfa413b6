"""The daemon's memory: allocator tuning, and a check that the configured zones fit."""

import ctypes
import math
import os
import resource
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from svr_online.config.zone_settings import ZoneSettings
from svr_online.errors import UserError

MIB = 2**20
PROCESS_BYTES = 70 * MIB  # the daemon without a zone, as measured
ZONE_BYTES = 7 * MIB // 2  # without the kernel matrix: 2.5 MiB as measured, plus the response model
KERNEL_ENTRY_BYTES = 4  # single precision
LARGE_BLOCK_BYTES = MIB // 2  # exceeds a step's temporary arrays, which would be slow to mmap repeatedly
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

PROCESS_DIRECTORY, CGROUP_DIRECTORY = Path("/proc/self"), Path("/sys/fs/cgroup")


_LIBC = ctypes.CDLL(None)


def return_freed_memory() -> None:
    """Make glibc's allocator release freed memory (see mallopt(3)). Call this before any thread starts.

    By default each thread has its own arena, and each arena retains its peak size. With other C libraries
    this does nothing.
    """
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * LARGE_BLOCK_BYTES)


def trim_heap() -> None:
    """Release the free pages in the middle of glibc's heap, which a refit's temporary arrays leave behind."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)


def require_memory(zones: Mapping[str, ZoneSettings]) -> None:
    """Raise UserError if the estimated peak memory of `zones` exceeds the limit.

    A kernel matrix commits memory as it fills, so the OOM kill would otherwise come only after days.
    """
    zone_sizes = (ZONE_BYTES + KERNEL_ENTRY_BYTES * zone.model.budget**2 for zone in zones.values())
    required_bytes, available_bytes = PROCESS_BYTES + sum(zone_sizes), min(_read_memory_limits())
    if required_bytes > available_bytes:
        raise UserError(
            f"The zones need about {required_bytes / MIB:,.0f} MiB of memory, and this service can have "
            f"{available_bytes / MIB:,.0f} MiB. Run fewer zones here, or lower their model.budget: "
            "half the budget takes about a quarter of the memory."
        )


def _read_memory_limits() -> Iterator[float]:
    """Yield the physical memory and the limits of `ulimit`, systemd or a container, in bytes."""
    page_size = os.sysconf("SC_PAGE_SIZE")
    yield page_size * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError):  # only Linux has these files
        if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            mapped_pages, resident_pages = map(int, (PROCESS_DIRECTORY / "statm").read_text().split()[:2])
            yield address_space - page_size * (mapped_pages - resident_pages)
        cgroup = Path((PROCESS_DIRECTORY / "cgroup").read_text().rpartition("0::/")[2].strip())
        for directory in (cgroup, *cgroup.parents):
            if (limit_path := CGROUP_DIRECTORY / directory / "memory.max").exists():
                yield math.inf if (limit := limit_path.read_text().strip()) == "max" else int(limit)
