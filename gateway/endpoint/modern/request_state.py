"""The `requestState` that a client gets with `input_required`, and gives back with its retry."""

import hashlib
from typing import Any, Literal

from mcp_types.jsonrpc import INVALID_PARAMS
from msgspec import Struct

from adapters.protocol import jsonrpc
from gateway.endpoint.messages import AuthenticatedRequest, HttpRpcError, Message
from gateway.endpoint.signing import Signer

StateKind = Literal["upstream", "parked", "gateway"]
"""What a state holds: a server's own state, the handle of a parked call, or the topic of our own prompt."""


class RequestState(Struct):
    """Binds states to one user, route, method and arguments, since an upstream may see all users as one."""

    signer: Signer
    replica: str
    incoming: AuthenticatedRequest
    message: Message

    def sign(self, kind: StateKind, state: object) -> str:
        return self.signer.sign([self._digest(), kind, state, self.replica], self.incoming.user.scoped_id)

    def verify(self, signed: object, max_seconds: int) -> tuple[StateKind, Any, str]:
        """Return the state's kind, its value, and the replica that signed it. Raises `HttpRpcError`."""
        user = self.incoming.user.scoped_id
        if isinstance(signed, str) and (value := self.signer.verify(signed, user)):
            digest, kind, state, replica = value
            # Nothing waits on our own prompt, so the person may take as long as they like.
            is_fresh = kind == "gateway" or self.signer.verify(signed, user, max_seconds)
            if is_fresh and digest == self._digest():
                return kind, state, replica
        raise stale_state()

    def _digest(self) -> str:
        params = self.message.params
        asked = [params.get("name"), params.get("uri"), params.get("arguments") or {}]
        data = jsonrpc.encode_sorted([self.incoming.route.path, self.message.method, asked])
        return hashlib.sha256(data).hexdigest()[:32]


def stale_state() -> HttpRpcError:
    text = "This requestState has expired, was used, or is for another request. Start again without it."
    return HttpRpcError(200, text, INVALID_PARAMS)
