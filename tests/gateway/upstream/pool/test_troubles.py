import time

from gateway.infra.events.bus import EventBus
from gateway.upstream.pool import Failure
from gateway.upstream.pool.troubles import RECENT_SECONDS, TroubleChanged, Troubles


def test_what_is_handed_over_keeps_its_age():
    first, second = Troubles(first_bus := EventBus()), Troubles(second_bus := EventBus())
    failure = Failure("s", "failed")
    first_bus.publish(TroubleChanged("s", "ann", "calling", failure, age=300))
    first_bus.publish(TroubleChanged("s", "bob", "calling", failure, age=RECENT_SECONDS))
    first.refused("s", "cyd")
    first.served("s", "dee", "dee")
    first.refused("s", "eve")
    first.went_silent(failure)
    for event in first.recent("s"):
        second_bus.publish(event)
    assert (list(second.failing("s")), second.is_refused("s", "cyd")) == (["ann"], True)
    assert list(second.refused_in_a_row("s")) == ["eve"]
    assert second.silence("s") == failure
    assert time.monotonic() - second.failing("s")["ann"].time >= 300
