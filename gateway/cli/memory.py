"""Tunes the garbage collector and glibc's allocator for a long-running command.

With the collector's defaults, a call takes 16 to 21% more CPU. With glibc's, a gateway with 500 tools
holds 8% more memory, and 13% more after large results.
"""

import asyncio
import ctypes
import gc
import sys
from collections.abc import Callable

_OBJECTS_PER_COLLECTION = 10_000  # at the default of 700, the calls in flight alone set it off
_RELEASE_SECONDS = 10.0
_M_ARENA_MAX = -8  # from glibc's malloc.h


def _from_libc(name: str) -> Callable[..., int] | None:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None


def share_one_heap() -> None:
    """Make all threads use one heap. glibc gives each its own, and never returns the free end of those."""
    if set_option := _from_libc("mallopt"):
        set_option(_M_ARENA_MAX, 1)


def collect_garbage_sparingly() -> None:
    """Collect less often. A collection stops every call, and a successful call leaves no cycles."""
    gc.freeze()  # most objects belong to the libraries, and are never freed
    gc.set_threshold(_OBJECTS_PER_COLLECTION, 1, 1)  # the 1s free closed connections' cycles soon


async def keep_releasing_freed_memory() -> None:
    """Give freed memory back to the system, which glibc does only when asked. Returns without glibc."""
    trim = _from_libc("malloc_trim")
    while trim:
        await asyncio.sleep(_RELEASE_SECONDS)
        await asyncio.to_thread(trim, ctypes.c_size_t(0))
