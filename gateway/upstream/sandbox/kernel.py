"""What this machine's kernel can enforce. Landlock numbers its features by ABI version."""

import platform
import sys
from dataclasses import dataclass
from functools import cache

_LEAST_ABI = 2  # before it, no file could be moved to another folder, which npm and uv need
_PROTECTIONS = {
    "files": _LEAST_ABI,
    "other processes' memory and environment": _LEAST_ABI,
    "the network where it is switched off": _LEAST_ABI,
    "signals": 6,
    "abstract Unix sockets": 6,
    "Unix socket files": 9,
}


@dataclass(frozen=True)
class Kernel:
    abi: int
    obstacle: str = ""
    """Why there can be no sandbox, if that is so."""

    @property
    def enforced(self) -> list[str]:
        return [what for what, abi in _PROTECTIONS.items() if self.abi >= abi and not self.obstacle]

    def summary(self) -> str:
        if self.obstacle:
            return f"There is no sandbox here, because {self.obstacle}."
        lacking = [f"{what} (ABI {abi})" for what, abi in _PROTECTIONS.items() if self.abi < abi]
        text = f"The sandbox (Landlock ABI {self.abi}) restricts {', '.join(self.enforced)}."
        return f"{text} This kernel cannot restrict {', '.join(lacking)}." if lacking else text


@cache
def this_kernel() -> Kernel:
    if sys.platform != "linux":
        return Kernel(0, f"it needs Linux, and this is {platform.system()}")
    import landlockpy
    import seccompy

    try:
        abi, has_seccomp = landlockpy.abi_version(), seccompy.supported()
    except OSError:
        allow = "Allow the landlock_* and seccomp calls in the container's profile or the systemd unit"
        return Kernel(0, f"a system call filter blocks it. {allow}")
    if not abi:
        return Kernel(
            0, "this kernel has no Landlock. Use Linux 5.19 or newer, with landlock in its lsm= list"
        )
    if abi < _LEAST_ABI:
        return Kernel(abi, "this kernel's Landlock is too old. Use Linux 5.19 or newer")
    if not has_seccomp or platform.machine() not in ("x86_64", "aarch64"):
        return Kernel(abi, "it needs seccomp filters, on x86_64 or aarch64")
    return Kernel(abi)
