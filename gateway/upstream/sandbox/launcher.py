"""Confines its own process, and then becomes the server. It is run by path, and imports none of the gateway.

Its plan is JSON in the variable TOOLBOOTH_SANDBOX, which `launching.py` writes. The server's environment and
working folder are in the plan too, so that neither can influence this script before it is confined.
"""

import ctypes
import errno
import json
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any

from landlockpy import AccessFS, AccessNet, Ruleset, Scope, fs_for_abi, scope_for_abi
from seccompy import ArgCmp, CmpOp, Filter, syscall_nr

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_RIGHTS = {
    "list": AccessFS.READ_DIR,
    "read": _READ,
    "update": _READ | AccessFS.WRITE_FILE | AccessFS.TRUNCATE,
    "write": ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK),
}
# The kernel refuses a rule that gives a file any of the rights of a folder.
_OF_FILES = (
    AccessFS.READ_FILE
    | AccessFS.WRITE_FILE
    | AccessFS.EXECUTE
    | AccessFS.TRUNCATE
    | AccessFS.IOCTL_DEV
    | AccessFS.RESOLVE_UNIX
)
_CAPABILITY_VERSION_3 = 0x20080522
_X32_CALL = 0x40000000
_SOCKET_TYPE_BITS = 0xF
_CANNOT_START = 126


def restrict_files(grants: list[list[str]], abi: int) -> None:
    """Landlock also keeps this process from inspecting any process outside its own sandbox."""
    scoped = scope_for_abi(abi) & (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
    with Ruleset(
        handled_fs=fs_for_abi(abi), handled_net=AccessNet.NONE, scoped=scoped, best_effort=False
    ) as ruleset:
        for path, access in grants:
            try:
                descriptor = os.open(path, os.O_PATH)
            except (FileNotFoundError, PermissionError):
                continue  # it stays forbidden
            opened = Path(f"/proc/self/fd/{descriptor}")
            # The gateway has checked a path without links. Another child may have put one there since.
            if opened.readlink() != Path(path):
                raise OSError(errno.ELOOP, "it was replaced by a link", path)
            ruleset.allow_path(opened, _RIGHTS[access] if opened.is_dir() else _RIGHTS[access] & _OF_FILES)
            os.close(descriptor)
        ruleset.restrict()


def drop_capabilities() -> None:
    """With root's, any environment in /proc can be read. Landlock's no_new_privs keeps them away."""
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, none):
        raise OSError(ctypes.get_errno(), "capabilities cannot be dropped")


def restrict_calls(abi: int, *, network: bool) -> None:
    """Close the ways that Landlock leaves open. Of the rules for one call, the first that matches counts."""
    calls, rights = Filter(), fs_for_abi(abi)

    def refuse(name: str, error: int = errno.EACCES, *only_if: ArgCmp) -> None:
        calls.errno(name, error, args=only_if)
        calls.errno(syscall_nr(name) | _X32_CALL, errno.ENOSYS)  # its second number on x86_64

    # io_uring would do the work of the calls below, and all of a user's processes share the key rings.
    for name in ("io_uring_setup", "add_key", "request_key", "keyctl"):
        refuse(name, errno.ENOSYS)
    # Lowering the gateway's limits would end it as surely as a signal.
    calls.allow("prlimit64", args={0: 0})
    calls.allow("prlimit64", args={2: 0})
    refuse("prlimit64", errno.EPERM)
    if AccessFS.TRUNCATE not in rights:
        refuse("truncate")
        refuse("openat2", errno.ENOSYS)
        has_open = os.uname().machine == "x86_64"
        for name, flags_at in {"openat": 2, **({"open": 1} if has_open else {})}.items():
            for mode in (os.O_RDONLY, os.O_ACCMODE):  # the two that need no right to write
                truncating = ArgCmp(flags_at, CmpOp.MASKED_EQ, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE)
                refuse(name, errno.EACCES, truncating)
    if not network:
        calls.allow("socket", args={0: socket.AF_NETLINK, 2: socket.NETLINK_ROUTE})  # lists the interfaces
        if AccessFS.RESOLVE_UNIX in rights:
            calls.allow("socket", args={0: socket.AF_UNIX})
            calls.allow("socketpair", args={0: socket.AF_UNIX})
        # Programs use such pairs as pipes. One for datagrams could send to any socket file.
        for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            of_kind = ArgCmp(1, CmpOp.MASKED_EQ, kind, _SOCKET_TYPE_BITS)
            calls.allow("socketpair", args=[ArgCmp(0, CmpOp.EQ, socket.AF_UNIX), of_kind])
        refuse("socket")
        refuse("socketpair")
    calls.load()


def main(plan: dict[str, Any], command: list[str]) -> None:
    step = "the sandbox could not be set up"
    try:
        restrict_files(plan["grants"], plan["abi"])
        drop_capabilities()
        restrict_calls(plan["abi"], network=plan["network"])
        step = "its working folder cannot be used"
        Path(plan["cwd"]).mkdir(parents=True, exist_ok=True)
        os.chdir(plan["cwd"])
        step = "its command cannot be started in the sandbox"
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve(command[0], command, plan["env"])
    except OSError as error:
        print(f"{step}: {error}", file=sys.stderr)
        sys.exit(_CANNOT_START)


if __name__ == "__main__":
    main(json.loads(os.environ["TOOLBOOTH_SANDBOX"]), sys.argv[1:])
