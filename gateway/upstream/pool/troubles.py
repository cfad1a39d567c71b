"""For whom each server has lately failed. One connection shows too little, since each person has their own.

Replicas tell each other of changes. A lost message leaves a wrong count until the failure lapses.
"""

import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from gateway.infra.events.bus import EventBus
from gateway.upstream.pool.failures import Failure

RECENT_SECONDS = 600.0
"""How long a failure counts, unless a success ends it sooner."""

DOUBTS_IN_A_ROW = 3
"""So many doubtful failures in a row count against the server, and so do two of different people."""

_RETOLD_SECONDS = 60.0  # how often other replicas hear of a failure that repeats unchanged
_OF_THE_NETWORK = ("unreachable", "host_not_found", "proxy_unreachable", "tls_certificate", "tls_handshake")

Stage = Literal["connecting", "calling", "signing in", "probing"]


@dataclass(frozen=True)
class TroubleChanged:
    """Event: a server has failed for somebody. With no `failure`, that trouble has ended."""

    tag: ClassVar[str] = "TroubleChanged"
    server: str
    user: str
    """Who it failed for. Empty for a probe, whose finding holds for everybody."""
    stage: Stage
    failure: Failure | None = None
    age: float = field(default=0, compare=False)
    """The seconds since the failure. Its `time` is by one replica's clock, and means nothing elsewhere."""


@dataclass
class _OfServer:
    failing: dict[str, TroubleChanged] = field(default_factory=dict)  # by user
    refused: set[str] = field(default_factory=set)  # the holders of accounts that it did not accept
    refused_in_a_row: dict[str, Failure] = field(default_factory=dict)  # those since it last served anybody
    silence: Failure | None = None  # the latest probe, if it went unanswered
    doubts: list[tuple[str, Failure]] = field(default_factory=list)  # the latest in a row, with their users


def may_be_the_calls_fault(failure: Failure) -> bool:
    """One odd call can crash a server, or ask for something that is forbidden or malformed."""
    # An HTTP 4xx that is not about credentials has one of the last two kinds.
    return (
        failure.kind in ("exited", "connection_broke", "wrong_transport", "other")
        or failure.http_status == 403
    )


def _is_recent(failure: Failure) -> bool:
    return time.monotonic() - failure.time < RECENT_SECONDS


def _refusal(server: str, holder: str) -> TroubleChanged:
    failure = Failure(
        server, "is locked", "it refuses the account that they connected", "credentials_refused"
    )
    return TroubleChanged(server, holder, "signing in", failure)


class Troubles:
    def __init__(self, bus: EventBus) -> None:
        self._bus, self._servers = bus, defaultdict[str, _OfServer](_OfServer)
        bus.subscribe(TroubleChanged, self._changed)

    def failing(self, server: str) -> dict[str, Failure]:
        """The people whose latest call or connection has failed, with the reason."""
        troubles = self._servers[server].failing.items() if server in self._servers else ()
        return {user: each.failure for user, each in troubles if each.failure and _is_recent(each.failure)}

    def is_refused(self, server: str, holder: str) -> bool:
        """Whether the latest call was refused for want of this holder's account."""
        return server in self._servers and holder in self._servers[server].refused

    def refused_in_a_row(self, server: str) -> dict[str, Failure]:
        """The holders whom it has lately refused, and served nobody since. They may have no account."""
        refusals = self._servers[server].refused_in_a_row.items() if server in self._servers else ()
        return {holder: failure for holder, failure in refusals if _is_recent(failure)}

    def silence(self, server: str) -> Failure | None:
        """The failure of the latest probe, if the server has not answered anybody since."""
        failure = self._servers[server].silence if server in self._servers else None
        return failure if failure and _is_recent(failure) else None

    def recent(self, server: str) -> list[TroubleChanged]:
        """The events from which another replica would come to know what this one does."""
        if (troubles := self._servers.get(server)) is None:
            return []
        known = [*troubles.failing.values(), TroubleChanged(server, "", "probing", troubles.silence)]
        now = time.monotonic()
        told = [replace(e, age=now - e.failure.time) for e in known if e.failure and _is_recent(e.failure)]
        for holder in troubles.refused:  # a refusal outlasts its part in a row
            in_a_row = troubles.refused_in_a_row.get(holder)
            told.append(
                replace(_refusal(server, holder), age=now - in_a_row.time if in_a_row else RECENT_SECONDS)
            )
        return told

    def failed(self, user: str, stage: Stage, failure: Failure) -> None:
        known = self._servers[failure.server].failing.get(user)
        news = TroubleChanged(failure.server, user, stage, replace(failure, advice=""))
        if (
            not (known and known.failure)
            or known != news
            or failure.time > known.failure.time + _RETOLD_SECONDS
        ):
            self._bus.broadcast(news)

    def doubted(self, user: str, failure: Failure) -> None:
        """Note a failure that the call itself may have caused."""
        doubts = self._servers[failure.server].doubts
        doubts[:] = [*(each for each in doubts if _is_recent(each[1])), (user, failure)][-DOUBTS_IN_A_ROW:]
        if len(doubts) == DOUBTS_IN_A_ROW or len(dict(doubts)) > 1:
            for whose, each in dict(doubts).items():
                self.failed(whose, "calling", each)

    def refused(self, server: str, holder: str) -> None:
        if not self.is_refused(server, holder):
            self._bus.broadcast(_refusal(server, holder))

    def went_silent(self, failure: Failure) -> None:
        self._bus.broadcast(TroubleChanged(failure.server, "", "probing", failure))

    def served(self, server: str, user: str, holder: str) -> None:
        """Note an answered call."""
        if (troubles := self._servers.get(server)) is None:
            return
        troubles.doubts.clear()
        if user in troubles.failing:
            self._bus.broadcast(TroubleChanged(server, user, "calling"))
        if holder in troubles.refused or troubles.refused_in_a_row:
            self._bus.broadcast(TroubleChanged(server, holder, "signing in"))
        if troubles.silence:
            self._bus.broadcast(TroubleChanged(server, "", "probing"))

    def reached(self, server: str, owner: str, *, is_shared: bool = False) -> None:
        """Note that a connection of `owner` has opened or answered a ping, though calls may still fail."""
        if (troubles := self._servers.get(server)) is None:
            return
        if troubles.silence:
            self._bus.broadcast(TroubleChanged(server, "", "probing"))
        for user, each in list(troubles.failing.items()):
            has_connected = each.stage == "connecting" and (is_shared or user == owner)
            if has_connected or (each.failure and each.failure.kind in _OF_THE_NETWORK):
                self._bus.broadcast(TroubleChanged(server, user, each.stage))

    def forget(self, server: str, user: str | None = None) -> None:
        """Forget what happened under former settings or credentials. Each replica does so by itself."""
        if user is None:
            self._servers.pop(server, None)
        elif troubles := self._servers.get(server):
            troubles.failing.pop(user, None)
            troubles.refused.discard(user)
            if user in troubles.refused_in_a_row:  # such as by connecting anew, which may well work
                troubles.refused_in_a_row.clear()

    def _changed(self, event: TroubleChanged) -> None:
        troubles = self._servers[event.server]
        failure = event.failure and replace(event.failure, time=time.monotonic() - event.age)
        if event.stage == "signing in" and failure:
            troubles.refused.add(event.user)
            troubles.refused_in_a_row[event.user] = failure
        elif event.stage == "signing in":
            troubles.refused.discard(event.user)
            troubles.refused_in_a_row.clear()
        elif event.stage == "probing":
            troubles.silence = failure
        elif failure:
            troubles.failing[event.user] = replace(event, failure=failure)
        else:
            troubles.failing.pop(event.user, None)
