import asyncio
import time

from gateway.infra.expiry_timer import ExpiryTimer
from tests.support.clock import stopped_clock


def clock_at_expiry(expires):
    """A timer, and a future for the clock's reading when it calls back."""
    reading = asyncio.get_running_loop().create_future()
    return ExpiryTimer(expires, lambda: reading.set_result(time.time())), reading


async def test_it_is_not_early_by_a_fraction_of_a_millisecond():
    for step in range(-1, 30):
        _, reading = clock_at_expiry(expires := time.time() + step * 0.000_1)
        assert await reading >= expires


async def test_it_waits_for_a_clock_that_lags_and_can_be_cancelled_meanwhile():
    with stopped_clock():
        expires = time.time() + 0.001
        (cancelled, never), (_, reading) = clock_at_expiry(expires), clock_at_expiry(expires)
        done, _ = await asyncio.wait([never, reading], timeout=0.02)
        assert not done
        cancelled.cancel()
    assert await reading >= expires
    done, _ = await asyncio.wait([never], timeout=0.02)
    assert not done
