"""Tunes the garbage collector and glibc's allocator for a long-running command.

With the collector's defaults, a call takes 16 to 21% more CPU. With glibc's, a gateway with 500 tools
holds 8% more memory, and 13% more after large results.
"""

import asyncio
import ctypes
import gc
import sys
import time
from collections import deque
from collections.abc import Callable

import psutil

_OBJECTS_PER_COLLECTION = 10_000  # at the default of 700, the calls in flight alone set it off
_NEVER = 1 << 30
_RELEASE_SECONDS = 10.0
_LASTING = 6  # the periods for which memory must stay in use to count, since large messages come and go
_SHORT_PAUSE_SECONDS = 0.06
_SECONDS_PER_BLOCK = 2.5e-7  # of a full collection, for each block that Python has allocated
_IDLE_LOAD = 0.01
_ANY_GROWTH, _WORTHWHILE_GROWTH, _URGENT_GROWTH = 1 << 20, 32 << 20, 700 << 20
_M_ARENA_MAX = -8  # from glibc's malloc.h


def _from_libc(name: str) -> Callable[..., int] | None:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None


def share_one_heap() -> None:
    """Make all threads use one heap. glibc gives each its own, and never returns the free end of those."""
    if set_option := _from_libc("mallopt"):
        set_option(_M_ARENA_MAX, 1)


def collect_garbage_sparingly() -> None:
    """Collect young objects less often, and leave full collections to `keep_releasing_freed_memory`.

    A collection stops every call, and a full one takes two seconds for a thousand people. It finds little,
    since neither a successful call nor a closed HTTP connection leaves a cycle.
    """
    gc.freeze()  # most objects belong to the libraries, and are never freed
    gc.set_threshold(_OBJECTS_PER_COLLECTION, 1, _NEVER)


def is_collection_due(pause_seconds: float, load: float, grown_bytes: int) -> bool:
    """Whether memory has grown enough for a full collection. The more it would disturb, the more it takes."""
    if pause_seconds < _SHORT_PAUSE_SECONDS:
        return grown_bytes > _ANY_GROWTH
    return grown_bytes > (_WORTHWHILE_GROWTH if load < _IDLE_LOAD else _URGENT_GROWTH)


async def keep_releasing_freed_memory() -> None:
    """Collect old garbage when that is due, and give freed memory back, which glibc does only when asked."""
    trim, process = _from_libc("malloc_trim"), psutil.Process()
    frozen_blocks, baseline = sys.getallocatedblocks(), process.memory_info().rss
    sizes: deque[int] = deque(maxlen=_LASTING)
    while True:
        cpu_before = time.process_time()
        await asyncio.sleep(_RELEASE_SECONDS)
        load = (time.process_time() - cpu_before) / _RELEASE_SECONDS
        sizes.append(process.memory_info().rss)
        baseline = min(baseline, sizes[-1])
        pause_seconds = (sys.getallocatedblocks() - frozen_blocks) * _SECONDS_PER_BLOCK
        if is_due := is_collection_due(pause_seconds, load, min(sizes) - baseline):
            gc.collect()
        if trim:
            await asyncio.to_thread(trim, ctypes.c_size_t(0))
        if is_due:
            baseline = process.memory_info().rss
