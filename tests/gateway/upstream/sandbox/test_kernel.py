import subprocess
import sys

import pytest

from gateway.upstream.sandbox.kernel import Kernel
from tests.support.landlock import needs_sandbox

UNDER_A_FILTER = """
import errno, sys, seccompy
calls = seccompy.Filter()
calls.errno("landlock_create_ruleset", getattr(errno, sys.argv[1]))
calls.load()
from gateway.upstream.sandbox.kernel import this_kernel
print(this_kernel().summary())
"""


@pytest.mark.parametrize(
    ("error", "cause"),
    [("ENOSYS", "this kernel has no Landlock"), ("EPERM", "a system call filter blocks it")],
)
def test_a_missing_or_blocked_landlock_is_told_apart(error, cause):
    needs_sandbox()
    said = subprocess.check_output([sys.executable, "-c", UNDER_A_FILTER, error], text=True)
    assert said.startswith(f"There is no sandbox here, because {cause}.")


def test_an_older_kernel_says_what_it_lacks():
    assert (
        "cannot restrict signals (ABI 6), abstract Unix sockets (ABI 6), Unix socket" in Kernel(4).summary()
    )
    assert "signals" not in Kernel(4).enforced
    assert "cannot" not in Kernel(9).summary()
