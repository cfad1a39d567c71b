import pytest

from gateway.upstream.sandbox.kernel import this_kernel


def needs_sandbox():
    """This kernel's Landlock ABI version. Where there is no sandbox the test skips."""
    kernel = this_kernel()
    return pytest.skip(kernel.summary()) if kernel.obstacle else kernel.abi
