"""The process's limit on open files, which every socket and pipe counts against. Windows has none."""

import errno
import os
import sys
from contextlib import suppress

if sys.platform != "win32":
    import resource

HOW_TO_RAISE = "Raise the hard limit: `ulimit -Hn`, LimitNOFILE for systemd, or `--ulimit nofile` for Docker."

# Child processes inherit the limit, and some close every number up to it when they start. That takes
# milliseconds at this figure, and minutes at the billion that a container's hard limit can be.
_AMPLE = 65_536
_LAST_FEW = 16  # starting one child takes about half as many


def limit() -> int:
    soft = -1 if sys.platform == "win32" else resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if soft < 0 else soft


def raise_limit(needed: int) -> int:
    """Raise the soft limit to an ample one, or to `needed`, as far as the system allows. Return the limit."""
    if sys.platform != "win32":
        hard, wanted = resource.getrlimit(resource.RLIMIT_NOFILE)[1], max(needed, _AMPLE)
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        while wanted > limit():
            with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                break
            wanted = wanted * 3 // 4
    return limit()


def is_shortage(error: OSError) -> bool:
    return error.errno in (errno.EMFILE, errno.ENFILE)


def are_nearly_used_up() -> bool:
    """Whether connecting or starting a child is about to fail. A new descriptor is the lowest free one."""
    try:
        os.close(lowest_free := os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return is_shortage(error)
    return lowest_free >= limit() - _LAST_FEW
